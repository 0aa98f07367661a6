import { type ReactNode, type SubmitEvent, useState } from "react";
import { Alert } from "./Alert";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { useAction } from "./useAction";

type Props = {
  title: string;
  action: string;
  onSubmit: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
};

export function FormDialog({ title, onClose, ...form }: Props) {
  return (
    <Dialog title={title} onClose={onClose}>
      <Form {...form} />
    </Dialog>
  );
}

function Form({ action, onSubmit, children }: Omit<Props, "title" | "onClose">) {
  const [error, setError] = useState<Error>();
  const { busy, run } = useAction(setError);
  function submit(event: SubmitEvent) {
    event.preventDefault();
    run(onSubmit);
  }
  return (
    <form className="q-form" onSubmit={submit}>
      {children}
      {error && <Alert tone="error">{error.message}</Alert>}
      <footer>
        <Button type="submit" variant="primary" aria-busy={busy}>
          {action}
        </Button>
      </footer>
    </form>
  );
}
