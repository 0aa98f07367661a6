/** Going on from an execution: a retry, a fork, or a test. */

import { type ReactNode, type SubmitEvent, useId, useState } from "react";
import { api, urls } from "../api/client";
import { asText, isObject, type JsonObject, parse } from "../api/json";
import type { Flow, Moment } from "../api/types";
import { Labelled } from "../forms/Labelled";
import { labelOf } from "../graph/graph";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { useGet } from "../ui/loading";
import { Notice } from "../ui/Notice";
import { tell } from "../ui/Toasts";
import { useWatched } from "./store";

type Closes = { onClose: () => void };

const SIGNED_AGAIN = "it starts before any approval, or answer by a role, and asks for that again.";

const executionPath = () => `/flows/executions/${useWatched.getState().execution.id}` as const;
const goTo = ({ id }: { id: string }) => location.assign(urls.execution(id));

export function RetryDialog({ onClose }: Closes) {
  const [latest, setLatest] = useState(false);
  const retry = () => api.post(`${executionPath()}/retry`, { latest }).then(goTo);
  return (
    <Asking title="Retry from the failed node" action="Retry" act={retry} onClose={onClose}>
      <p>A new execution takes over the steps that finished, so none of them runs again.</p>
      <Latest on={latest} onChange={setLatest} />
    </Asking>
  );
}

export function ForkDialog({ seq, after, onClose }: Closes & { seq: number; after?: string }) {
  const { execution, graph } = useWatched();
  const { data, error } = useGet<Moment>(`/flows/executions/${execution.id}/state?seq=${seq}`);
  const [text, setText] = useState<string>();
  const [latest, setLatest] = useState(false);
  const id = useId();
  const node = graph.nodes.find((each) => each.id === after);

  async function fork() {
    const then = data?.state ?? {};
    const now = text === undefined ? then : read(text);
    const edited = Object.entries(now).filter(
      ([key, value]) => asText([value]) !== asText([then[key]]) || !(key in then),
    );
    const unset = Object.keys(then).filter((key) => !Object.hasOwn(now, key));
    goTo(await api.post(`${executionPath()}/fork`, { seq, state: Object.fromEntries(edited), unset, latest }));
  }

  return (
    <Asking title={node ? `Fork after ${labelOf(node)}` : "Fork"} action="Fork" act={fork} onClose={onClose}>
      <p>A new execution goes on from here. This one stays as it is.</p>
      {error && <Notice tone="error">{error.message}</Notice>}
      {data && (
        <Labelled id={id} label="State" help={`If you edit it, ${SIGNED_AGAIN}`}>
          <textarea
            id={id}
            className="code"
            rows={12}
            spellCheck={false}
            defaultValue={JSON.stringify(data.state, null, 2)}
            onChange={({ target }) => setText(target.value)}
          />
        </Labelled>
      )}
      <Latest on={latest} onChange={setLatest} />
    </Asking>
  );
}

function read(text: string): JsonObject {
  let state: unknown;
  try {
    state = parse(text);
  } catch (error) {
    throw new Error(`The state is not JSON: ${(error as Error).message}`);
  }
  if (!isObject(state)) throw new Error("The state must be an object.");
  return state;
}

export function SaveTestDialog({ onClose }: Closes) {
  const [name, setName] = useState("");
  const id = useId();
  async function save() {
    const saved = await api.post(`${executionPath()}/save-test`, name.trim() ? { name } : {});
    tell(`Saved “${saved.name}”. It is under Tests, in the flow’s menu.`);
    onClose();
  }
  return (
    <Asking title="Save as test" action="Save the test" act={save} onClose={onClose}>
      <p>It keeps the input, the answers and what came from outside, and is exported with the flow.</p>
      <Labelled id={id} label="Name" note="optional">
        <input id={id} maxLength={200} value={name} onChange={({ target }) => setName(target.value)} />
      </Labelled>
    </Asking>
  );
}

function Latest({ on, onChange }: { on: boolean; onChange: (on: boolean) => void }) {
  const { flow_id, flow_version } = useWatched((state) => state.execution);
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
        {saved}On an edited flow, {SIGNED_AGAIN}
      </p>
    </div>
  );
}

type Asked = Closes & { title: string; action: string; act: () => Promise<unknown>; children: ReactNode };

function Asking({ title, action, act, onClose, children }: Asked) {
  const [error, setError] = useState<Error>();
  const [busy, setBusy] = useState(false);
  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    act()
      .catch(setError)
      .finally(() => setBusy(false));
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <form className="q-form" onSubmit={submit}>
        {children}
        {error && <Notice tone="error">{error.message}</Notice>}
        <footer>
          <Button type="submit" look="primary" aria-busy={busy}>
            {action}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
