import { useId, useState } from "react";
import { asText, isNumber, parse, parseOrText } from "../api/json";
import { type ControlProps, useBuffer } from "./control";
import { TemplateInput } from "./TemplateInput";

const toText = (value: unknown) => asText(value ?? "");

export function TextInput({ label, schema, value, onChange, id }: ControlProps) {
  const widget = schema["x-widget"];
  const mode = widget === "multiline" || widget === "expression" ? widget : "line";
  const onText = (text: string) => onChange(text || undefined);
  return <TemplateInput {...{ id, label, mode, onText }} text={toText(value)} placeholder={toText(schema.default)} />;
}

/** Edits a number, or a template that gives one. */
export function NumberInput({ label, schema, value, onChange, id }: ControlProps) {
  const [text, change] = useBuffer(value, toText, onChange);
  const onText = (typed: string) =>
    change(typed, isNumber(parseOrText(typed)) ? parseOrText(typed) : typed || undefined);
  return <TemplateInput {...{ id, label, text, onText }} placeholder={toText(schema.default)} />;
}

/** Edits text that is never a template, and suggests the schema's `examples`. */
export function NameInput({ label, schema, value, onChange, id }: ControlProps) {
  const listId = useId();
  return (
    <>
      <input
        id={id}
        aria-label={label}
        list={schema.examples && listId}
        autoComplete="off"
        spellCheck={false}
        placeholder={toText(schema.default) || (schema.examples && "Pick one, or type it")}
        value={toText(value)}
        onChange={({ target }) => onChange(target.value || undefined)}
      />
      <datalist id={listId}>
        {schema.examples?.map((example) => (
          <option key={asText(example)} value={asText(example)} />
        ))}
      </datalist>
    </>
  );
}

type SelectProps = ControlProps & { format?: typeof asText };

/** Picks from the schema's `enum`. A value that is not in it is shown, and kept until another is picked. */
export function Select({ label, schema, value, onChange, id, format = asText }: SelectProps) {
  const chosen = JSON.stringify(value ?? schema.default ?? undefined) ?? "";
  const options = new Set([...(schema.enum ?? []).map((option) => JSON.stringify(option)), chosen]);
  options.delete("");
  return (
    <select
      id={id}
      aria-label={label}
      value={chosen}
      onChange={({ target }) => onChange(target.value ? parse(target.value) : undefined)}
    >
      {schema.default == null && <option value="">Not set</option>}
      {[...options].map((option) => (
        <option key={option} value={option}>
          {format(parse(option))}
        </option>
      ))}
    </select>
  );
}

export function BooleanSelect(props: ControlProps) {
  const format = (value: unknown) => (value === true ? "Yes" : value === false ? "No" : asText(value));
  return <Select {...props} schema={{ ...props.schema, enum: [true, false] }} format={format} />;
}

type JsonInputProps = ControlProps & { accepts?: (value: unknown) => boolean };

export function JsonInput({ label, value, onChange, id, accepts }: JsonInputProps) {
  const [{ text, error }, change] = useBuffer(
    value,
    (now) => ({ text: JSON.stringify(now ?? undefined, null, 2) ?? "", error: "" }),
    onChange,
  );
  function onText(typed: string) {
    try {
      const parsed = typed.trim() ? parse(typed) : undefined;
      if (accepts && !accepts(parsed)) throw new Error("it must be an object");
      change({ text: typed, error: "" }, parsed);
    } catch (cause) {
      change({ text: typed, error: `Not applied: ${(cause as Error).message}` }, value);
    }
  }
  return (
    <>
      <textarea
        id={id}
        className="code"
        aria-label={label}
        aria-invalid={!!error}
        rows={Math.min(16, text.split("\n").length + 1)}
        spellCheck={false}
        value={text}
        onChange={({ target }) => onText(target.value)}
      />
      {error && <p className="errorlist">{error}</p>}
    </>
  );
}

/** A handle's edges follow its name, so a name that is empty or taken is held back rather than applied. */
export function HandleInput({ label, value, onChange, id, taken }: ControlProps & { taken: unknown[] }) {
  const [held, setHeld] = useState<string>();
  function onText(text: string) {
    const usable = text && (text === value || !taken.includes(text));
    setHeld(usable ? undefined : text);
    if (usable) onChange(text);
  }
  return (
    <>
      <input
        id={id}
        aria-label={label}
        aria-invalid={held !== undefined}
        value={held ?? toText(value)}
        onChange={({ target }) => onText(target.value)}
        onBlur={() => setHeld(undefined)}
      />
      {held && <p className="errorlist">The node has a handle with this name.</p>}
    </>
  );
}
