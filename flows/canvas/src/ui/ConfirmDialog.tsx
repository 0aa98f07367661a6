import { type ReactNode, useState } from "react";
import { Alert } from "./Alert";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

type Props = {
  title: string;
  action: string;
  /** This is shown below the sentence in `children`. */
  details?: ReactNode;
  disabled?: boolean;
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
};

export function ConfirmDialog({ title, action, details, disabled, onConfirm, onClose, children }: Props) {
  const [error, setError] = useState<Error>();
  return (
    <Dialog title={title} onClose={onClose}>
      <p>{children}</p>
      {details}
      {error && <Alert tone="error">{error.message}</Alert>}
      <footer>
        <Button onClick={onClose}>Keep it</Button>
        <Button variant="danger" disabled={disabled} onClick={() => onConfirm().then(onClose, setError)}>
          {action}
        </Button>
      </footer>
    </Dialog>
  );
}
