import { Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import type { CaseVerdict, SavedCase } from "../api/types";
import { Button, IconButton } from "../ui/Button";
import { Confirm } from "../ui/Confirm";
import { Dialog } from "../ui/Dialog";
import { JsonView } from "../ui/JsonView";
import { usePages } from "../ui/loading";
import { Notice } from "../ui/Notice";
import { StatusIcon } from "../ui/Status";
import { sentence } from "../ui/words";
import { fileOf, inspect, useEditor } from "./store";

/** A flow's cases. They run on the flow as it is in the editor, saved or not. */
export function Tests({ onClose }: { onClose: () => void }) {
  const { flow, draft } = useEditor.getState();
  const { rows, error, setRows } = usePages<SavedCase>(`/flows/${flow.id}/cases`);
  const [verdicts, setVerdicts] = useState<CaseVerdict[]>();
  const [refusal, setRefusal] = useState<Error>();
  const [doomed, setDoomed] = useState<SavedCase>();
  const failed = verdicts?.filter((verdict) => !verdict.passed).length ?? 0;

  const run = () =>
    api
      .post(`/flows/${flow.id}/test`, { flow_data: fileOf(draft).flow_data })
      .then(({ results }) => setVerdicts(results), setRefusal);

  async function remove({ id, name }: SavedCase) {
    await api.delete(`/flows/${flow.id}/cases/${id}`);
    setRows((now) => now.filter((row) => row.id !== id));
    setVerdicts((now) => now?.filter((verdict) => verdict.name !== name));
  }

  function show(name: string) {
    inspect(draft.graph.nodes.find(({ id }) => name === id || name.startsWith(`${id}[`))?.id);
    onClose();
  }

  return (
    <>
      <Dialog title="Tests" onClose={onClose}>
        <p className="q-hint">
          {rows?.length === 0
            ? "There are none yet. Open a finished execution, and choose “Save as test”."
            : "They replay on the flow as it is drawn now, with no model, network or write."}
        </p>
        {(error ?? refusal) && <Notice tone="error">{(error ?? refusal)?.message}</Notice>}
        <ul className="q-cases">
          {rows?.map((row) => {
            const verdict = verdicts?.find(({ name }) => name === row.name);
            return (
              <li key={row.id}>
                <StatusIcon status={verdict ? (verdict.passed ? "completed" : "failed") : "pending"} />
                <div>
                  <details>
                    <summary>
                      {row.name} <small>{row.source.replace("_", " ")}</small>
                    </summary>
                    <JsonView value={row.content} empty="" />
                  </details>
                  {verdict?.differences.map(({ message, node_id }) => (
                    <p key={message} className="errorlist">
                      {node_id ? sentence(message) : message}{" "}
                      {node_id && (
                        <Button look="quiet" onClick={() => show(node_id)}>
                          Show the node
                        </Button>
                      )}
                    </p>
                  ))}
                </div>
                <IconButton icon={Trash2} label={`Delete ${row.name}`} onClick={() => setDoomed(row)} />
              </li>
            );
          })}
        </ul>
        {!!rows?.length && (
          <footer>
            <output>{verdicts && `${verdicts.length - failed} passed, ${failed} failed`}</output>
            <Button icon={Play} look="primary" onClick={run}>
              Run the tests
            </Button>
          </footer>
        )}
      </Dialog>
      {doomed && (
        <Confirm
          title={`Delete “${doomed.name}”?`}
          action="Delete the test"
          onConfirm={() => remove(doomed)}
          onClose={() => setDoomed(undefined)}
        >
          This cannot be undone.
        </Confirm>
      )}
    </>
  );
}
