/** This form asks for a Start node's inputs or a question's answer. The server converts and checks the values. */

import { type ReactNode, type SubmitEvent, useId, useState } from "react";
import { ApiError } from "../api/client";
import { asObject, type JsonObject, withKey } from "../api/json";
import type { Field } from "../api/types";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { capitalize, humanize } from "../ui/format";
import { useAction } from "../ui/useAction";
import { FieldInput } from "./FieldInput";
import { FormField } from "./FormField";
import { ObjectInput } from "./valueInputs";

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
  const { busy, run } = useAction(setError);
  const fieldErrors = error instanceof ApiError && error.code === "invalid_input" ? asObject(error.details) : {};
  const errorOf = ({ name }: Field) =>
    Object.hasOwn(fieldErrors, name) ? capitalize(`this ${fieldErrors[name]}.`) : undefined;

  /** Tracks an upload. The form cannot be submitted until it has settled. */
  function track(work: Promise<unknown>) {
    setError(undefined);
    setPending((now) => now + 1);
    work.catch(setError).finally(() => setPending((now) => now - 1));
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (pending) return;
    setError(undefined);
    run(() => onSubmit(input));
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
        const [id, label] = [`${form}-${index}`, field.label || humanize(field.name)];
        const optional = !(field.required ?? !("default" in field));
        const onChange = (value: unknown) => setInput((now) => withKey(now, field.name, value));
        const value = Object.hasOwn(input, field.name) ? input[field.name] : undefined;
        return (
          <FormField
            key={id}
            id={id}
            label={label}
            note={optional ? "optional" : undefined}
            help={field.description}
            error={errorOf(field)}
          >
            <FieldInput {...{ id, label, field, value, onChange, track }} />
          </FormField>
        );
      })}
      {!fields.length && (
        <FormField id={form} label="Input" note="optional">
          <ObjectInput label="Input" schema={{}} value={input} onChange={(value) => setInput(asObject(value))} />
        </FormField>
      )}
      {error && !fields.some(errorOf) && <Alert tone="error">{error.message}</Alert>}
      <footer>
        {children}
        <Button type="submit" variant="primary" aria-busy={busy || pending > 0}>
          {action}
        </Button>
      </footer>
    </form>
  );
}
