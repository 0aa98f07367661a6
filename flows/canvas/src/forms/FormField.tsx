import { type ReactNode, useEffect } from "react";
import type { Problem } from "../api/types";
import { capitalize } from "../ui/format";

type Props = {
  id: string;
  label: string;
  note?: string;
  help?: string;
  error?: string;
  problems?: Problem[];
  children: ReactNode;
};

export function FormField({ id, label, note, help, error, problems = [], children }: Props) {
  const worst = (problems.find(({ severity }) => severity === "error") ?? problems[0])?.severity;
  // The control may be any of a dozen components, so it is marked from here.
  useEffect(() => {
    const control = worst && document.getElementById(id);
    if (!control) return;
    control.setAttribute("aria-invalid", String(worst === "error"));
    control.setAttribute("aria-errormessage", `${id}-problems`);
    return () => {
      control.removeAttribute("aria-invalid");
      control.removeAttribute("aria-errormessage");
    };
  }, [id, worst]);
  return (
    <div className="q-field" data-problem={worst}>
      <div>
        <label htmlFor={id}>{label}</label> {note && <small>{note}</small>}
      </div>
      {children}
      {error && <p className="errorlist">{error}</p>}
      {worst && (
        <div id={`${id}-problems`} className="q-problems" aria-live="polite">
          {problems.map(({ field, severity, message }, index) => (
            <p key={index} data-severity={severity}>
              {capitalize(message.startsWith(`${field}: `) ? message.slice(`${field}: `.length) : message)}
            </p>
          ))}
        </div>
      )}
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
