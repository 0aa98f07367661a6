import { useEffect, useMemo, useState } from "react";
import type { CancelPreview } from "../api/batches";
import { api, urls } from "../api/client";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { capitalize, pluralize } from "../ui/format";
import { showToast } from "../ui/Toasts";
import { nameOf } from "./ExecutionRow";
import type { BulkResult, ListedExecution } from "./types";

/** flows/services/bulk.py has the same limit. */
export const MAX_CHOSEN = 100;

export const canRetry = (row: ListedExecution) =>
  row.status === "failed" && !row.parent_id && !row.retried_as && !row.withheld;
export const canCancel = (row: ListedExecution) => !row.completed_at;

export type BulkAction = { verb: "retry" | "cancel"; executions: ListedExecution[] };
type Props = BulkAction & { onSent: () => void; onClose: () => void };

/**
 * Gives what cancelling the children among these would do to their parents, with the names that each warning is for.
 * It is undefined until all are known. A child whose parent is chosen too needs none, since the parent goes first.
 */
function useCancelWarnings(executions: ListedExecution[]) {
  const children = useMemo(() => {
    const ids = new Set(executions.map(({ id }) => id));
    return executions.filter(({ parent_id, root_id }) => parent_id && !ids.has(parent_id) && !ids.has(root_id));
  }, [executions]);
  const [warnings, setWarnings] = useState(children.length ? undefined : new Map<string, string[]>());
  useEffect(() => {
    const found = new Map<string, string[]>();
    const checks = children.map(async (child) => {
      const { warning } = await api
        .get<CancelPreview>(`/flows/executions/${child.id}/cancel-preview`)
        .catch((error) => ({ warning: `Its parent may fail with it, which could not be checked. ${error.message}` }));
      if (warning) found.set(warning, [...(found.get(warning) ?? []), nameOf(child)]);
    });
    Promise.all(checks).then(() => setWarnings(found));
  }, [children]);
  return warnings;
}

/** Asks before retrying or cancelling several executions. If any is refused, it stays open to say which and why. */
export function BulkDialog({ verb, executions, onSent, onClose }: Props) {
  const [latest, setLatest] = useState(false);
  const [results, setResults] = useState<BulkResult[]>();
  const [error, setError] = useState<Error>();
  const warnings = useCancelWarnings(executions);
  const done = verb === "retry" ? "retried" : "cancelled";
  const action = `${capitalize(verb)} ${pluralize(executions.length, "execution")}`;

  async function send() {
    const ids = executions.map(({ id }) => id);
    const { results } = await (verb === "retry"
      ? api.post("/flows/executions/retry", { ids, latest })
      : api.post("/flows/executions/cancel", { ids }));
    onSent();
    if (results.some((result) => result.error)) return setResults(results);
    showToast(`${capitalize(done)} ${pluralize(results.length, "execution")}.`);
    onClose();
  }

  if (results) {
    const refusals = new Map(results.flatMap(({ id, error }) => (error ? [[id, error.message]] : [])));
    return (
      <Dialog key="results" title={`${results.length - refusals.size} of ${results.length} ${done}`} onClose={onClose}>
        <ul className="q-bulk-list" aria-label={`Not ${done}`}>
          {executions
            .filter(({ id }) => refusals.has(id))
            .map((each) => (
              <li key={each.id}>
                <a href={urls.execution(each.id)}>{nameOf(each)}</a> was not {done}: {refusals.get(each.id)}.
              </li>
            ))}
        </ul>
      </Dialog>
    );
  }

  return (
    <Dialog title={`${action}?`} onClose={onClose}>
      <p>
        {verb === "retry"
          ? "Each gets a new execution, which keeps its finished steps and runs the failed step and all that follows."
          : "Each stops at once, with its children, and its questions and approvals are withdrawn. What it has done is not undone."}
      </p>
      <ul className="q-bulk-list">
        {executions.map((each) => (
          <li key={each.id}>{nameOf(each)}</li>
        ))}
      </ul>
      {!warnings && <p className="q-hint">Checking what becomes of their parents…</p>}
      {!!warnings?.size && (
        <Alert tone="warning">
          <ul className="q-bulk-warnings">
            {[...warnings].map(([warning, names]) => (
              <li key={warning}>
                <strong>{names.length > 1 ? `Each of ${names.length} children` : names[0]}:</strong> {warning}
              </li>
            ))}
          </ul>
        </Alert>
      )}
      {verb === "retry" && (
        <label className="row">
          <input type="checkbox" checked={latest} onChange={({ target }) => setLatest(target.checked)} />
          Use each flow as it is saved now
        </label>
      )}
      {error && <Alert tone="error">{error.message}</Alert>}
      <footer>
        <Button onClick={onClose}>Go back</Button>
        <Button
          variant={verb === "retry" ? "primary" : "danger"}
          disabled={!warnings}
          onClick={() => send().catch(setError)}
        >
          {action}
        </Button>
      </footer>
    </Dialog>
  );
}
