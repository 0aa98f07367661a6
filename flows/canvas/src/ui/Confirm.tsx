import { type ReactNode, useState } from "react";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { Notice } from "./Notice";

type Props = {
  title: string;
  action: string;
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
};

export function Confirm({ title, action, onConfirm, onClose, children }: Props) {
  const [error, setError] = useState<Error>();
  return (
    <Dialog title={title} onClose={onClose}>
      <p>{children}</p>
      {error && <Notice tone="error">{error.message}</Notice>}
      <footer>
        <Button onClick={onClose}>Keep it</Button>
        <Button look="danger" onClick={() => onConfirm().then(onClose, setError)}>
          {action}
        </Button>
      </footer>
    </Dialog>
  );
}
