/** This form asks for a Start node's inputs. The server converts and checks the values. */

import { type SubmitEvent, useEffect, useId, useRef, useState } from "react";
import { ApiError } from "../api/client";
import { asObject, type JsonObject } from "../api/json";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { capitalize } from "../ui/format";
import { useAction } from "../ui/useAction";
import { FieldInput } from "./FieldInput";
import { FieldObject, FieldTable } from "./FieldTable";
import { FormField } from "./FormField";
import {
  columnsOf,
  draftOf,
  type Field,
  filledRows,
  isOptional,
  labelOf,
  plainItemsOf,
  type Row,
  sentFor,
} from "./fields";
import { ObjectInput } from "./valueInputs";

type Props = {
  fields: Field[];
  onSubmit: (input: JsonObject) => Promise<unknown>;
};

const HINTS = new Map<string | undefined, string>([
  ["string", "One item on each line."],
  ["number", "One number on each line."],
  ["integer", "One number on each line."],
  ["boolean", "True or false on each line."],
]);

const pathsInside = (path: string, details: JsonObject) =>
  Object.keys(details).filter((each) => each.startsWith(`${path}[`) || each.startsWith(`${path}.`));

/** Returns a function that gives a cell's problem, for as long as the cell holds the text that was sent. */
function cellProblems(field: Field, sent: Row[], details: JsonObject) {
  const sentRows = field.type === "array" ? filledRows(sent) : sent;
  const places = new Map(sentRows.map(({ key, texts }, index) => [key, { index, texts }]));
  return (row: Row, { name }: Field) => {
    const then = places.get(row.key);
    if (!Object.hasOwn(details, field.name) || !then || then.texts.get(name) !== row.texts.get(name)) return undefined;
    const cell = `${field.name}${field.type === "array" ? `[${then.index}]` : ""}.${name}`;
    if (Object.hasOwn(details, cell)) return capitalize(`this ${details[cell]}.`);
    const [inside] = pathsInside(cell, details);
    return inside && `A value in this ${details[inside]}.`;
  };
}

export function FieldsForm({ fields, onSubmit }: Props) {
  const form = useId();
  const [drafts, setDrafts] = useState(() => new Map(fields.map((field) => [field.name, draftOf(field)])));
  const [sent, setSent] = useState(drafts);
  const [anyInput, setAnyInput] = useState<JsonObject>({});
  const [error, setError] = useState<Error>();
  const [pending, setPending] = useState(0);
  const { busy, run } = useAction(setError);
  const fieldErrors = error instanceof ApiError && error.code === "invalid_input" ? asObject(error.details) : {};
  function errorOf(field: Field) {
    if (!Object.hasOwn(fieldErrors, field.name)) return undefined;
    return columnsOf(field).length && pathsInside(field.name, fieldErrors).length
      ? "Correct the marked values."
      : capitalize(`this ${fieldErrors[field.name]}.`);
  }

  // A wrong cell may be far down a table, or off its side.
  const element = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (error) element.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [error]);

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
    setSent(drafts);
    const values = fields.map((field) => [field.name, sentFor(field, drafts.get(field.name))]);
    run(() => onSubmit(fields.length ? Object.fromEntries(values) : anyInput));
  }

  return (
    <form ref={element} className="q-form" onSubmit={submit}>
      {fields.map((field, index) => {
        const [id, label, value] = [`${form}-${index}`, labelOf(field), drafts.get(field.name)];
        const onChange = (next: unknown) => setDrafts((now) => new Map(now).set(field.name, next));
        const hint = field.options?.length || columnsOf(field).length ? undefined : HINTS.get(plainItemsOf(field));
        const Table = field.type === "array" ? FieldTable : FieldObject;
        return (
          <FormField
            key={id}
            id={id}
            label={label}
            note={isOptional(field) ? "optional" : undefined}
            help={[field.description, hint].join(" ").trim()}
            error={errorOf(field)}
          >
            {columnsOf(field).length ? (
              <Table
                {...{ field, onChange, rows: value as Row[] }}
                problemOf={cellProblems(field, sent.get(field.name) as Row[], fieldErrors)}
              />
            ) : (
              <FieldInput {...{ id, label, field, value, onChange, track }} />
            )}
          </FormField>
        );
      })}
      {!fields.length && (
        <FormField id={form} label="Input" note="optional">
          <ObjectInput label="Input" schema={{}} value={anyInput} onChange={(value) => setAnyInput(asObject(value))} />
        </FormField>
      )}
      {error && !fields.some(errorOf) && <Alert tone="error">{error.message}</Alert>}
      <footer>
        <Button type="submit" variant="primary" aria-busy={busy || pending > 0}>
          Run
        </Button>
      </footer>
    </form>
  );
}
