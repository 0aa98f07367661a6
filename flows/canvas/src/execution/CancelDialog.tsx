import type { CancelPreview } from "../api/batches";
import { api } from "../api/client";
import { useGet } from "../api/hooks";
import { Alert } from "../ui/Alert";
import { ConfirmDialog } from "../ui/ConfirmDialog";
import { refresh, useExecution } from "./store";

/** A child cannot be cancelled here until the dialog has said what becomes of its parent. */
export function CancelDialog({ onClose }: { onClose: () => void }) {
  const { id, parent_id } = useExecution((state) => state.execution);
  const { data, error } = useGet<CancelPreview>(parent_id && `/flows/executions/${id}/cancel-preview`);
  const isLoading = !!parent_id && !data && !error;
  const warning = error ? `Its parent may fail with it, which could not be checked. ${error.message}` : data?.warning;
  const cancel = () => api.post(`/flows/executions/${id}/cancel`).then(refresh);
  return (
    <ConfirmDialog
      title="Cancel this execution?"
      action="Cancel the execution"
      details={
        isLoading ? (
          <p className="q-hint">Checking what becomes of its parent…</p>
        ) : (
          warning && <Alert tone="warning">{warning}</Alert>
        )
      }
      disabled={isLoading}
      onConfirm={cancel}
      onClose={onClose}
    >
      Its children are cancelled too, and its questions close. What it has done is not undone.
    </ConfirmDialog>
  );
}
