import { api } from "../api/client";
import { ConfirmDialog } from "../ui/ConfirmDialog";
import { refresh, useExecution } from "./store";

export function CancelDialog({ onClose }: { onClose: () => void }) {
  const { id } = useExecution((state) => state.execution);
  const cancel = () => api.post(`/flows/executions/${id}/cancel`).then(refresh);
  return (
    <ConfirmDialog title="Cancel this execution?" action="Cancel the execution" onConfirm={cancel} onClose={onClose}>
      Its children are cancelled too, and its questions close. What it has done is not undone.
    </ConfirmDialog>
  );
}
