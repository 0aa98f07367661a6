import type { ReactNode } from "react";

type Props = { id: string; label: string; note?: string; help?: string; error?: string; children: ReactNode };

export function FormField({ id, label, note, help, error, children }: Props) {
  return (
    <div className="q-field">
      <div>
        <label htmlFor={id}>{label}</label> {note && <small>{note}</small>}
      </div>
      {children}
      {error && <p className="errorlist">{error}</p>}
      {help && <Help text={help} />}
    </div>
  );
}

/** Shows a hint, with any text between backticks as code. */
export function Help({ text }: { text: string }) {
  return (
    <p className="q-hint">
      {text.split("`").map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
    </p>
  );
}
