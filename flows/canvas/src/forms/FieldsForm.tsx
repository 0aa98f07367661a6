/** The form of a Start's inputs or of a question. The server converts and checks what it sends. */

import { type ReactNode, type SubmitEvent, useId, useState } from "react";
import { ApiError } from "../api/client";
import { asObject, type JsonObject, withKey } from "../api/json";
import type { Field } from "../api/types";
import { Button } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { sentence, spelledOut } from "../ui/words";
import { FieldInput } from "./FieldInput";
import { Labelled } from "./Labelled";
import { Pairs } from "./values";

type Props = {
  fields: Field[];
  action: string;
  onSubmit: (input: JsonObject) => Promise<unknown>;
  children?: ReactNode;
};

const defaults = (fields: Field[]) =>
  Object.fromEntries(fields.filter((field) => field.default != null).map((field) => [field.name, field.default]));

export function FieldsForm({ fields, action, onSubmit, children }: Props) {
  const form = useId();
  const [input, setInput] = useState<JsonObject>(() => defaults(fields));
  const [error, setError] = useState<Error>();
  const [pending, setPending] = useState(0);
  const faults = error instanceof ApiError && error.code === "invalid_input" ? asObject(error.details) : {};
  const faultOf = ({ name }: Field) => (Object.hasOwn(faults, name) ? sentence(`this ${faults[name]}.`) : undefined);

  /** The form cannot be sent while an upload, or an earlier sending, is under way. */
  function during(work: Promise<unknown>) {
    setError(undefined);
    setPending((now) => now + 1);
    work.catch(setError).finally(() => setPending((now) => now - 1));
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (!pending) during(onSubmit(input));
  }

  return (
    <form
      className="q-form"
      onSubmit={submit}
      onKeyDown={(event) =>
        event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit()
      }
    >
      {fields.map((field, index) => {
        const [id, label] = [`${form}-${index}`, field.label || spelledOut(field.name)];
        const optional = !(field.required ?? !("default" in field));
        const onChange = (value: unknown) => setInput((now) => withKey(now, field.name, value));
        const value = Object.hasOwn(input, field.name) ? input[field.name] : undefined;
        return (
          <Labelled
            key={id}
            id={id}
            label={label}
            note={optional ? "optional" : undefined}
            help={field.description}
            fault={faultOf(field)}
          >
            <FieldInput {...{ id, label, field, value, onChange, during }} />
          </Labelled>
        );
      })}
      {!fields.length && (
        <Labelled id={form} label="Input" note="optional">
          <Pairs label="Input" schema={{}} value={input} onChange={(value) => setInput(asObject(value))} />
        </Labelled>
      )}
      {error && !fields.some(faultOf) && <Notice tone="error">{error.message}</Notice>}
      <footer>
        {children}
        <Button type="submit" look="primary" aria-busy={pending > 0}>
          {action}
        </Button>
      </footer>
    </form>
  );
}
