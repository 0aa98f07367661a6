import { deepEqual } from "fast-equals";
import { createContext, useState } from "react";
import type { Schema } from "../api/types";

/** What every control of a form is given. Undefined means that the key is left out. */
export type ControlProps = {
  label: string;
  schema: Schema;
  value: unknown;
  onChange: (value: unknown) => void;
  id?: string;
};

export type Variable = { name: string; from: string };

/** What a template may use here. Null where text is plain data, as in an answer. */
export const Variables = createContext<Variable[] | null>(null);

/** Keeps what someone is typing, such as "1." or a row with no key yet, until the value changes from elsewhere. */
export function useDraft<D>(value: unknown, draftOf: (value: unknown) => D, onChange: (value: unknown) => void) {
  const [held, setHeld] = useState(() => ({ draft: draftOf(value), value }));
  const current = deepEqual(held.value, value) ? held : { draft: draftOf(value), value };
  if (current !== held) setHeld(current);
  const change = (draft: D, meaning: unknown) => {
    setHeld({ draft, value: meaning });
    if (!deepEqual(meaning, value)) onChange(meaning);
  };
  return [current.draft, change] as const;
}

/** The schema without its references, and without the null that makes it optional. */
export function resolved(schema: Schema, definitions = schema.$defs): Schema {
  const { $ref, anyOf, ...own } = schema;
  const choices = anyOf?.filter((choice) => choice.type !== "null");
  const inner = $ref ? definitions?.[$ref.replace("#/$defs/", "")] : choices?.length === 1 ? choices[0] : undefined;
  return { ...(inner && resolved(inner, definitions)), ...own, $defs: definitions };
}
