import { useState } from "react";
import type { RetryPreview } from "../api/batches";
import { ApiError, api, urls } from "../api/client";
import { useGet } from "../api/hooks";
import { asObject } from "../api/json";
import { labelOf } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { FormDialog } from "../ui/FormDialog";
import { pluralize } from "../ui/format";
import { navigate } from "../ui/navigate";
import { useExecution } from "./store";

const MAX_NAMES = 12;

export function RetryItemsDialog({ onClose }: { onClose: () => void }) {
  const { id, flow_id, failed_items, derived } = useExecution((state) => state.execution);
  const nodes = useExecution((state) => state.graph.nodes);
  const { data, error } = useGet<RetryPreview>(`/flows/executions/${id}/failed-items/retry-preview`);
  const [latest, setLatest] = useState(false);
  const names = (data?.runs_again ?? []).flatMap((each) => nodes.filter((node) => node.id === each).map(labelOf));
  const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "";
  const earlier = error instanceof ApiError && error.code === "already_retried" && asObject(error.details).execution_id;
  const cancelled = derived.find((each) => each.origin_kind === "retry" && each.status === "cancelled");

  async function retry() {
    const made = await api.post(`/flows/executions/${id}/retry`, { failed_items: true, latest });
    await navigate(urls.execution(made.id));
    onClose();
  }

  return (
    <FormDialog
      title={`Run ${pluralize(failed_items, "failed item")} again`}
      action="Run again"
      onSubmit={retry}
      onClose={onClose}
    >
      <p>In a new execution, each failed or cancelled item goes on from where it stopped. Finished items are kept.</p>
      <Alert tone="warning">
        <span>
          What follows the Map runs again too{names.length > 0 && `: ${names.slice(0, MAX_NAMES).join(", ")}${more}`}.
          Whatever that sends is sent again, its sign-offs are asked for again, and a later Map repeats all its items.
        </span>
      </Alert>
      {cancelled && (
        <Alert tone="warning">
          <span>
            <a href={urls.execution(cancelled.id)}>An earlier retry</a> was cancelled. The items that it finished run
            again too, with the same idempotency keys.
          </span>
        </Alert>
      )}
      {earlier ? (
        <Alert>
          <span>
            They have been run again already. <a href={urls.execution(String(earlier))}>Open that retry</a>.
          </span>
        </Alert>
      ) : (
        error && <Alert tone="error">{error.message}</Alert>
      )}
      {flow_id && (
        <div className="q-field">
          <label>
            <input type="checkbox" checked={latest} onChange={({ target }) => setLatest(target.checked)} /> Use the
            flows as they are now
          </label>
          <p className="q-hint">
            If one has been edited, sign-offs are asked for again. It is refused if that would repeat a finished item.
          </p>
        </div>
      )}
    </FormDialog>
  );
}
