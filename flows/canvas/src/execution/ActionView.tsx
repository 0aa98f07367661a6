import { asText } from "../api/json";
import type { Approval } from "../api/types";
import { escapeUnseen } from "../ui/format";
import { Detail } from "./Details";

/** Shows the call that an approval is for as a person would read it, as the inbox does. */
export function ActionView({ approval }: { approval: Approval }) {
  const preview = Object.entries(approval.details);
  return (
    <>
      <p className="prose">
        <strong>{escapeUnseen(approval.effect ?? "")}</strong>
      </p>
      <dl className="q-action prose">
        {preview.map(([label, text]) => (
          <Detail key={label} name={escapeUnseen(label)}>
            {escapeUnseen(asText(text))}
          </Detail>
        ))}
        <Detail name="Reason given">{escapeUnseen(approval.reason)}</Detail>
        <Detail name="Why it is asked">{escapeUnseen(approval.asked_because ?? "")}</Detail>
      </dl>
      {Object.keys(approval.arguments).length > 0 && (
        <details open={!preview.length}>
          <summary>Exact arguments</summary>
          <div className="q-json prose">{escapeUnseen(JSON.stringify(approval.arguments, null, 2))}</div>
        </details>
      )}
    </>
  );
}
