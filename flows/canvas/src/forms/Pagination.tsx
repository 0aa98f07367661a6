import { type ComponentType, useContext, useState } from "react";
import { asObject, isObject, type JsonObject } from "../api/json";
import { type ControlProps, VariablesContext } from "./control";
import type { FormProps } from "./SchemaForm";

const SHARED = ["items", "max_pages", "stop_at_limit"];
const MODES = {
  off: { name: "No", keys: [] },
  link: { name: "By the Link header", keys: SHARED },
  url: { name: "By a URL in the reply", keys: ["next", ...SHARED] },
  cursor: { name: "By a cursor in the reply", keys: ["next", "cursor", "cursor_in", ...SHARED] },
};
type Mode = keyof typeof MODES;

const PAGE = ["page.body", "page.headers", "page.status", "page.number"].map((name) => ({ name, from: "Each page" }));

function modeOf(value: unknown): Mode {
  if (!isObject(value)) return value ? "link" : "off";
  return value.cursor || value.cursor_in ? "cursor" : value.next ? "url" : "link";
}

/** Edits an Http node's `paginate`. The mode is not stored: it follows from which keys are set. */
export function Pagination({
  id,
  label,
  schema,
  value,
  onChange,
  Form,
}: ControlProps & { Form: ComponentType<FormProps> }) {
  const [picked, setPicked] = useState<Mode>("off");
  const variables = useContext(VariablesContext) ?? [];
  const stored = modeOf(value);
  // A mode that was just picked has none of its own keys yet.
  const mode = stored !== "off" && MODES[picked].keys.length > MODES[stored].keys.length ? picked : stored;
  const keys: string[] = MODES[mode].keys;
  function pick(next: Mode) {
    const kept: string[] = MODES[next].keys;
    const entries = Object.entries(asObject(value)).filter(([key]) => kept.includes(key));
    setPicked(next);
    onChange(next === "off" ? undefined : Object.fromEntries(entries));
  }
  function change(next: JsonObject) {
    setPicked(mode);
    onChange(next);
  }
  const required = keys.filter((key) => key === "next" || key === "cursor");
  return (
    <>
      <select id={id} aria-label={label} value={mode} onChange={({ target }) => pick(target.value as Mode)}>
        {Object.entries(MODES).map(([key, { name }]) => (
          <option key={key} value={key}>
            {name}
          </option>
        ))}
      </select>
      {mode !== "off" && (
        <div className="q-group">
          <VariablesContext value={[...PAGE, ...variables]}>
            <Form schema={{ ...schema, required }} keys={keys} value={asObject(value)} onChange={change} />
          </VariablesContext>
        </div>
      )}
    </>
  );
}
