import { X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { IconButton } from "./Button";
import { isLeaving } from "./navigate";
import { PendingActions } from "./useAction";

type Props = { title: string; wide?: boolean; onClose: () => void; children: ReactNode };

export function Dialog({ title, wide, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [pending] = useState(() => new Set<Promise<unknown>>());
  // A browser lets a page refuse only the first Esc, so a dialog that must stay is opened again.
  const onClosed = () => (pending.size || isLeaving() ? dialog.current?.showModal() : onClose());
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, textarea, select, .primary")?.focus();
  }, []);
  return (
    <dialog ref={dialog} className="q-dialog nokey" data-wide={wide} aria-labelledby={id} onClose={onClosed}>
      <header>
        <h2 id={id}>{title}</h2>
        <IconButton icon={X} label="Close" onClick={() => dialog.current?.close()} />
      </header>
      <PendingActions value={pending}>{children}</PendingActions>
    </dialog>
  );
}
