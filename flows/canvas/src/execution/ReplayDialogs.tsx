/** These dialogs replay an execution: as a retry, as a fork, or later as a saved test. */

import { useId, useState } from "react";
import { ApiError, api, urls } from "../api/client";
import { mayRun } from "../api/flows";
import { useGet } from "../api/hooks";
import { asObject, asText, isObject, type JsonObject, parse } from "../api/json";
import type { Execution, Flow, Me, SavedCase, StateAtEvent } from "../api/types";
import { FormField } from "../forms/FormField";
import { labelOf } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { FormDialog } from "../ui/FormDialog";
import { navigate } from "../ui/navigate";
import { showToast } from "../ui/Toasts";
import { useExecution } from "./store";

type DialogProps = { onClose: () => void };

const SIGN_OFF_NOTE = "it starts before any approval, or answer by a role, and asks for that again.";

const executionPath = () => `/flows/executions/${useExecution.getState().execution.id}` as const;
const goTo = ({ id }: { id: string }) => navigate(urls.execution(id));

/** Offers a retry, or says why there can be none. A link opens this for any execution. */
export function RetryDialog({ me, onClose }: DialogProps & { me: Me }) {
  const execution = useExecution((state) => state.execution);
  const { data: flow } = useGet<Flow>(execution.flow_id && `/flows/${execution.flow_id}`);
  const [latest, setLatest] = useState(false);
  const [foundId, setFoundId] = useState<string>();
  const retries = execution.derived.filter((each) => each.origin_kind === "retry");
  const liveId = foundId ?? retries.find(({ status }) => status !== "failed" && status !== "cancelled")?.id;
  const refusal = liveId
    ? { reason: "It has been retried already.", link: { label: "Open the retry", url: urls.execution(liveId) } }
    : retryRefusal(me, execution, flow);

  async function retry() {
    try {
      await goTo(await api.post(`${executionPath()}/retry`, { latest }));
      onClose();
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "already_retried")) throw error;
      setFoundId(asText(asObject(error.details).execution_id));
    }
  }

  if (refusal) {
    return (
      <Dialog title="This execution cannot be retried" onClose={onClose}>
        <p>{refusal.reason}</p>
        <footer>
          {refusal.link ? (
            <a className="button primary" href={refusal.link.url}>
              {refusal.link.label}
            </a>
          ) : (
            <Button variant="primary" onClick={onClose}>
              See the execution
            </Button>
          )}
        </footer>
      </Dialog>
    );
  }
  return (
    <FormDialog title="Retry from the failed node" action="Retry" onSubmit={retry} onClose={onClose}>
      {execution.error && <Alert tone="error">{execution.error}</Alert>}
      <p>A new execution takes over the steps that finished, so none of them runs again.</p>
      {retries[0] && (
        <Alert tone="warning">
          <a href={urls.execution(retries[0].id)}>An earlier retry</a>{" "}
          {retries[0].status === "failed" ? "failed too" : "was cancelled"}. What it did is not taken over.
        </Alert>
      )}
      <UseLatestFlow flow={flow} on={latest} onChange={setLatest} />
    </FormDialog>
  );
}

type Refusal = { reason: string; link?: { label: string; url: string } };

/** Foresees what flows/services/replay.py would refuse, so that nobody presses a button that cannot work. */
function retryRefusal(me: Me, execution: Execution, flow?: Flow): Refusal | undefined {
  const { status, failed_items, parent_id, root_id } = execution;
  if (execution.withheld) return { reason: "You may not see its data, so you may not go on from it." };
  if (execution.is_agent_run) return { reason: "It is an agent’s run, whose question is not kept. Ask again." };
  if (parent_id) {
    const link = { label: "Open that execution", url: `${urls.execution(root_id)}?retry` };
    return { reason: "It is a child, and is retried with the execution that it is part of.", link };
  }
  if (status !== "failed") {
    const items = failed_items ? " Its summary lists the items that failed, which can be run again." : "";
    return { reason: `Only a failed execution can be retried, and this one is ${status}.${items}` };
  }
  if (flow && !mayRun(me, flow)) return { reason: "You may not start its flow." };
  if (flow && !flow.is_active) {
    return { reason: "Its flow is inactive.", link: { label: "Open the flow", url: urls.flow(flow.id) } };
  }
}

export function ForkDialog({ seq, after, onClose }: DialogProps & { seq: number; after?: string }) {
  const { execution, graph } = useExecution();
  const { data, error } = useGet<StateAtEvent>(`/flows/executions/${execution.id}/state?seq=${seq}`);
  const { data: flow } = useGet<Flow>(execution.flow_id && `/flows/${execution.flow_id}`);
  const [text, setText] = useState<string>();
  const [latest, setLatest] = useState(false);
  const id = useId();
  const node = graph.nodes.find((each) => each.id === after);

  async function fork() {
    const then = data?.state ?? {};
    const now = text === undefined ? then : parseState(text);
    const edited = Object.entries(now).filter(
      ([key, value]) => asText([value]) !== asText([then[key]]) || !(key in then),
    );
    const unset = Object.keys(then).filter((key) => !Object.hasOwn(now, key));
    await goTo(await api.post(`${executionPath()}/fork`, { seq, state: Object.fromEntries(edited), unset, latest }));
    onClose();
  }

  return (
    <FormDialog title={node ? `Fork after ${labelOf(node)}` : "Fork"} action="Fork" onSubmit={fork} onClose={onClose}>
      <p>A new execution goes on from here. This one stays as it is.</p>
      {error && <Alert tone="error">{error.message}</Alert>}
      {data && (
        <FormField id={id} label="State" help={`If you edit it, ${SIGN_OFF_NOTE}`}>
          <textarea
            id={id}
            className="code"
            rows={12}
            spellCheck={false}
            defaultValue={JSON.stringify(data.state, null, 2)}
            onChange={({ target }) => setText(target.value)}
          />
        </FormField>
      )}
      <UseLatestFlow flow={flow} on={latest} onChange={setLatest} />
    </FormDialog>
  );
}

function parseState(text: string): JsonObject {
  let state: unknown;
  try {
    state = parse(text);
  } catch (error) {
    throw new Error(`The state is not JSON: ${(error as Error).message}`);
  }
  if (!isObject(state)) throw new Error("The state must be an object.");
  return state;
}

export function SaveTestDialog({ onClose }: DialogProps) {
  const [name, setName] = useState("");
  const [incomplete, setIncomplete] = useState<SavedCase>();
  const id = useId();
  async function save() {
    const saved = await api.post(`${executionPath()}/save-test`, name.trim() ? { name } : {});
    if (saved.ignored.length) return setIncomplete(saved);
    showToast(`Saved “${saved.name}”. It is under Tests, in the flow’s menu.`);
    onClose();
  }
  if (incomplete) {
    return (
      <Dialog title={`Saved “${incomplete.name}”`} onClose={onClose}>
        <Alert tone="warning">
          This test ignores {incomplete.ignored.join(", ")}. Any value there passes, since it comes out differently each
          time.
        </Alert>
        <p>To have the rest of such a value checked, give the time or the random part an output of its own.</p>
        <footer>
          <Button variant="primary" onClick={onClose}>
            Done
          </Button>
        </footer>
      </Dialog>
    );
  }
  return (
    <FormDialog title="Save as test" action="Save the test" onSubmit={save} onClose={onClose}>
      <p>It keeps the input, the answers and what came from outside, and is exported with the flow.</p>
      <FormField id={id} label="Name" note="optional">
        <input id={id} maxLength={200} value={name} onChange={({ target }) => setName(target.value)} />
      </FormField>
    </FormDialog>
  );
}

function UseLatestFlow({ flow, on, onChange }: { flow?: Flow; on: boolean; onChange: (on: boolean) => void }) {
  const { flow_version } = useExecution((state) => state.execution);
  if (!flow) return null;
  const newer = flow.version === flow_version ? "" : `This ran version ${flow_version}; it is now ${flow.version}. `;
  const saved = flow_version === null ? "This ran the draft, so it uses the draft as it is now. " : newer;
  return (
    <div className="q-field">
      <label>
        <input type="checkbox" checked={on} onChange={({ target }) => onChange(target.checked)} /> Use the flow as it is
        now
      </label>
      <p className="q-hint">
        {saved}On an edited flow, {SIGN_OFF_NOTE}
      </p>
    </div>
  );
}
