import type { ReactNode } from "react";

type Props = { id: string; label: string; note?: string; help?: string; fault?: string; children: ReactNode };

export function Labelled({ id, label, note, help, fault, children }: Props) {
  return (
    <div className="q-field">
      <div>
        <label htmlFor={id}>{label}</label> {note && <small>{note}</small>}
      </div>
      {children}
      {fault && <p className="errorlist">{fault}</p>}
      {help && <Help text={help} />}
    </div>
  );
}

/** What stands between backticks is shown as code. */
export function Help({ text }: { text: string }) {
  return (
    <p className="q-hint">
      {text.split("`").map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
    </p>
  );
}
