import { Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import { usePages } from "../api/hooks";
import type { CaseResult, SavedCase } from "../api/types";
import { Alert } from "../ui/Alert";
import { Button, IconButton } from "../ui/Button";
import { ConfirmDialog } from "../ui/ConfirmDialog";
import { Dialog } from "../ui/Dialog";
import { JsonView } from "../ui/JsonView";
import { StatusIcon } from "../ui/Status";
import { CaseFindings, Ignored } from "./CaseResults";
import { fileOf, inspect, openGraph, useEditor } from "./store";

/** Lists a flow's test cases, and runs them on the flow as it is in the editor, saved or not. */
export function TestsDialog({ onClose }: { onClose: () => void }) {
  const { flow, draft } = useEditor.getState();
  const { rows, error, setRows } = usePages<SavedCase>(`/flows/${flow.id}/cases`);
  const [results, setResults] = useState<CaseResult[]>();
  const [runError, setRunError] = useState<Error>();
  const [deleting, setDeleting] = useState<SavedCase>();
  const failed = results?.filter((result) => !result.passed).length ?? 0;

  const run = () =>
    api
      .post(`/flows/${flow.id}/test`, { flow_data: fileOf(draft).flow_data })
      .then(({ results }) => setResults(results), setRunError);

  async function remove({ id, name }: SavedCase) {
    await api.delete(`/flows/${flow.id}/cases/${id}`);
    setRows((now) => now.filter((row) => row.id !== id));
    setResults((now) => now?.filter((result) => result.name !== name));
  }

  function show(name: string) {
    openGraph([]);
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
        {(error ?? runError) && <Alert tone="error">{(error ?? runError)?.message}</Alert>}
        <ul className="q-cases">
          {rows?.map((row) => {
            const result = results?.find(({ name }) => name === row.name);
            return (
              <li key={row.id}>
                <StatusIcon status={result ? (result.passed ? "completed" : "failed") : "pending"} />
                <div>
                  <details>
                    <summary>
                      {row.name} <small>{row.source.replace("_", " ")}</small>
                    </summary>
                    <JsonView value={row.content} empty="" />
                  </details>
                  {result && <CaseFindings result={result} onShow={show} />}
                  <Ignored places={row.ignored} />
                </div>
                <IconButton icon={Trash2} label={`Delete ${row.name}`} onClick={() => setDeleting(row)} />
              </li>
            );
          })}
        </ul>
        {!!rows?.length && (
          <footer>
            <output>{results && `${results.length - failed} passed, ${failed} failed`}</output>
            <Button icon={Play} variant="primary" onClick={run}>
              Run the tests
            </Button>
          </footer>
        )}
      </Dialog>
      {deleting && (
        <ConfirmDialog
          title={`Delete “${deleting.name}”?`}
          action="Delete the test"
          onConfirm={() => remove(deleting)}
          onClose={() => setDeleting(undefined)}
        >
          This cannot be undone.
        </ConfirmDialog>
      )}
    </>
  );
}
