import { ChartColumn, Copy, Download, List, Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, urls } from "../api/client";
import { createFlow, exportFlow, mayEdit, mayRun } from "../api/flows";
import type { BriefFlow, Flow, Me } from "../api/types";
import { RunDialog } from "../execution/RunDialog";
import { readGraph } from "../graph/graph";
import { Button, IconButton } from "../ui/Button";
import { pluralize } from "../ui/format";
import { Menu } from "../ui/Menu";
import { OutcomeBadge } from "../ui/OutcomeBadge";
import { statisticsUrl } from "../ui/statisticsUrl";
import { Time } from "../ui/Time";
import { showError } from "../ui/Toasts";
import { Toggle } from "../ui/Toggle";
import { useAction } from "../ui/useAction";
import { DeleteFlowDialog } from "./DeleteFlowDialog";

/** Shows one flow in the list. `replace` puts the given rows in the place of this one. */
export function FlowRow({ me, flow, replace }: { me: Me; flow: BriefFlow; replace: (by: BriefFlow[]) => void }) {
  const [isDeleting, setIsDeleting] = useState(false);
  const [toRun, setToRun] = useState<Flow>();
  const { id, name, description, last_execution: last } = flow;
  const errors = flow.problems.filter((problem) => problem.severity === "error").length;
  const runnable = flow.is_active && !errors && mayRun(me, flow);

  const activate = (is_active: boolean) =>
    api.patch(`/flows/${id}`, { is_active }).then(() => replace([{ ...flow, is_active }]));
  // The row keeps this action, because its button leaves with the menu, and would come back ready for a second copy.
  const duplicating = useAction(showError);
  async function duplicate() {
    const [file, { is_active }] = await Promise.all([
      api.get<object>(`/flows/${id}/export`),
      api.get<Flow>(`/flows/${id}`),
    ]);
    replace([flow, await createFlow({ ...file, is_active, name: `${name.slice(0, 185)} copy` })]);
  }

  return (
    <li>
      <div className="q-entry-main">
        <a href={urls.flow(id)}>{name}</a>
        {description && <p title={description}>{description}</p>}
        <small>
          {pluralize(flow.node_count, "node")} · changed <Time at={flow.updated_at} />
          {flow.has_draft && " · unpublished changes"}
          {errors > 0 && <b> · cannot run: {pluralize(errors, "error")}</b>}
        </small>
      </div>
      <div className="q-entry-side">
        {last ? (
          <a href={urls.execution(last.id)}>
            <OutcomeBadge {...last} />
            <small>
              <Time at={last.created_at} />
            </small>
          </a>
        ) : (
          <small>Not run yet</small>
        )}
      </div>
      <Toggle label={`${name} is active`} on={flow.is_active} disabled={!mayEdit(me)} onChange={activate} />
      <a
        className="button quiet q-square"
        href={statisticsUrl(id)}
        aria-label={`Statistics of ${name}`}
        title="Statistics"
      >
        <ChartColumn />
      </a>
      <IconButton
        icon={Play}
        label={`Run ${name}`}
        disabled={!runnable}
        onClick={() => api.get<Flow>(`/flows/${id}`).then(setToRun)}
      />
      <Menu label={`More for ${name}`}>
        <a className="button" href={urls.executions(id)}>
          <List /> Executions
        </a>
        <Button icon={Download} onClick={() => exportFlow(flow)}>
          Export
        </Button>
        {mayEdit(me) && (
          <>
            <Button icon={Copy} aria-busy={duplicating.busy} onClick={() => duplicating.run(duplicate)}>
              Duplicate
            </Button>
            <Button icon={Trash2} variant="danger" onClick={() => setIsDeleting(true)}>
              Delete
            </Button>
          </>
        )}
      </Menu>
      {toRun && <RunDialog flow={toRun} graph={readGraph(toRun.flow_data)} onClose={() => setToRun(undefined)} />}
      {isDeleting && (
        <DeleteFlowDialog flow={flow} onDeleted={() => replace([])} onClose={() => setIsDeleting(false)} />
      )}
    </li>
  );
}
