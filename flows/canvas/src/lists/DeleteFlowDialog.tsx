import { api } from "../api/client";
import { usePages } from "../api/hooks";
import type { BriefFlow, Dependents } from "../api/types";
import { Alert } from "../ui/Alert";
import { ConfirmDialog } from "../ui/ConfirmDialog";
import { DependentList } from "./DependentList";

type Props = { flow: BriefFlow; onDeleted: () => void; onClose: () => void };

export function DeleteFlowDialog({ flow, onDeleted, onClose }: Props) {
  const { rows, error } = usePages<Dependents>(`/flows/${flow.id}/dependents`);
  const details = error ? (
    <Alert tone="warning">{`What depends on it is not known: ${error.message}`}</Alert>
  ) : (
    <DependentList rows={rows ?? []} />
  );
  return (
    <ConfirmDialog
      title={`Delete ${flow.name}?`}
      action="Delete the flow"
      details={details}
      disabled={!(rows || error)}
      onConfirm={() => api.delete(`/flows/${flow.id}`).then(onDeleted)}
      onClose={onClose}
    >
      Its versions and its draft are deleted with it. This cannot be undone.
    </ConfirmDialog>
  );
}
