import { Activity } from "lucide-react";
import { useEffect, useState } from "react";
import { api, getAllPages, queryString, urls } from "../api/client";
import { usePages } from "../api/hooks";
import type { BriefExecution, ExecutionStatus, Flow, Page } from "../api/types";
import { Alert, EmptyState } from "../ui/Alert";
import { Button } from "../ui/Button";
import { capitalize, elapsedMs, formatDuration } from "../ui/format";
import { OutcomeBadge } from "../ui/OutcomeBadge";
import { Time } from "../ui/Time";
import { showError } from "../ui/Toasts";
import { formatCost } from "../ui/usage";
import { useFilter } from "./useFilter";

const REFRESH_MS = 5000;
const STATUSES: ExecutionStatus[] = ["pending", "running", "paused", "completed", "failed", "cancelled"];

export function ExecutionList() {
  const [flow, setFlow] = useFilter("flow");
  const [status, setStatus] = useFilter("status");
  const [children, setChildren] = useFilter("children");
  const [flows, setFlows] = useState<Flow[]>([]);
  const path = `/flows/executions${queryString({ flow, status, children: children || "false", detail: "brief" })}`;
  const { rows, error, loadMore, setRows } = usePages<BriefExecution>(path);
  useEffect(() => void getAllPages<Flow>("/flows?limit=200").then(setFlows, showError), []);
  useEffect(() => {
    const timer = setInterval(async () => {
      const page = document.hidden ? undefined : await api.get<Page<BriefExecution>>(path).catch(() => undefined);
      if (!page) return;
      const oldest = page.next && page.results.at(-1)?.created_at;
      setRows((now) => [...page.results, ...now.filter((row) => oldest && row.created_at < oldest)]);
    }, REFRESH_MS);
    return () => clearInterval(timer);
  });

  return (
    <div className="page q-list">
      <header className="page-header">
        <h1>Executions</h1>
        <div className="row">
          <label className="row muted">
            <input
              type="checkbox"
              checked={!!children}
              onChange={({ target }) => setChildren(target.checked ? "true" : "")}
            />
            With children
          </label>
          <select aria-label="Flow" value={flow} onChange={({ target }) => setFlow(target.value)}>
            <option value="">Every flow</option>
            {flows.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
          <select aria-label="Status" value={status} onChange={({ target }) => setStatus(target.value)}>
            <option value="">Every status</option>
            {STATUSES.map((each) => (
              <option key={each} value={each}>
                {capitalize(each)}
              </option>
            ))}
          </select>
        </div>
      </header>
      {error && <Alert tone="error">{error.message}</Alert>}
      {rows?.length === 0 && (
        <EmptyState icon={Activity} title={flow || status ? "No execution matches" : "Nothing has run yet"}>
          <p>
            Run <a href={flow ? urls.flow(flow) : urls.flows}>{flow ? "the flow" : "a flow"}</a>, and it shows here.
          </p>
        </EmptyState>
      )}
      {!!rows?.length && (
        <ul className="q-entries" aria-label="Executions">
          {rows.map((execution) => (
            <Row key={execution.id} execution={execution} />
          ))}
        </ul>
      )}
      {loadMore && <Button onClick={loadMore}>Show more</Button>}
    </div>
  );
}

function Row({ execution }: { execution: BriefExecution }) {
  const { started_at, completed_at } = execution;
  const detail = execution.error ?? execution.waiting[0]?.prompt;
  return (
    <li>
      <div className="q-entry-main">
        <a href={urls.execution(execution.id)}>{execution.flow_name}</a>
        {detail && <p title={detail}>{detail}</p>}
        <small>
          <Time at={execution.created_at} /> · {execution.triggered_by}
          {execution.parent_id && " · a child"}
          {execution.origin_kind && ` · a ${execution.origin_kind}`}
          {formatCost(execution.usage) && ` · cost ${formatCost(execution.usage).toLowerCase()}`}
        </small>
      </div>
      <small>{started_at && completed_at && formatDuration(elapsedMs(started_at, completed_at))}</small>
      <div className="q-entry-side">
        <OutcomeBadge {...execution} />
      </div>
    </li>
  );
}
