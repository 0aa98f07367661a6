/** These dialogs replay an execution: as a retry, as a fork, or later as a saved test. */

import { useId, useState } from "react";
import { api, urls } from "../api/client";
import { useGet } from "../api/hooks";
import { asText, isObject, type JsonObject, parse } from "../api/json";
import type { Flow, StateAtEvent } from "../api/types";
import { FormField } from "../forms/FormField";
import { labelOf } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { FormDialog } from "../ui/FormDialog";
import { navigate } from "../ui/navigate";
import { showToast } from "../ui/Toasts";
import { useExecution } from "./store";

type DialogProps = { onClose: () => void };

const SIGN_OFF_NOTE = "it starts before any approval, or answer by a role, and asks for that again.";

const executionPath = () => `/flows/executions/${useExecution.getState().execution.id}` as const;
const goTo = ({ id }: { id: string }) => navigate(urls.execution(id));

export function RetryDialog({ onClose }: DialogProps) {
  const [latest, setLatest] = useState(false);
  const retry = () => api.post(`${executionPath()}/retry`, { latest }).then(goTo).then(onClose);
  return (
    <FormDialog title="Retry from the failed node" action="Retry" onSubmit={retry} onClose={onClose}>
      <p>A new execution takes over the steps that finished, so none of them runs again.</p>
      <UseLatestFlow on={latest} onChange={setLatest} />
    </FormDialog>
  );
}

export function ForkDialog({ seq, after, onClose }: DialogProps & { seq: number; after?: string }) {
  const { execution, graph } = useExecution();
  const { data, error } = useGet<StateAtEvent>(`/flows/executions/${execution.id}/state?seq=${seq}`);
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
      <UseLatestFlow on={latest} onChange={setLatest} />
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
  const id = useId();
  async function save() {
    const saved = await api.post(`${executionPath()}/save-test`, name.trim() ? { name } : {});
    showToast(`Saved “${saved.name}”. It is under Tests, in the flow’s menu.`);
    onClose();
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

function UseLatestFlow({ on, onChange }: { on: boolean; onChange: (on: boolean) => void }) {
  const { flow_id, flow_version } = useExecution((state) => state.execution);
  const { data: flow } = useGet<Flow>(flow_id && `/flows/${flow_id}`);
  if (!flow) return null;
  const saved =
    flow.version > (flow_version ?? 0) ? `This ran version ${flow_version}; it is now ${flow.version}. ` : "";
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
