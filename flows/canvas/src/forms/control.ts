import { deepEqual } from "fast-equals";
import { createContext, useState } from "react";
import type { JsonSchema } from "../api/types";

/** Every control of a form takes these props. An undefined value means that the key is left out. */
export type ControlProps = {
  label: string;
  schema: JsonSchema;
  value: unknown;
  onChange: (value: unknown) => void;
  id?: string;
};

export type Variable = { name: string; from: string };

/** This context holds the variables that a template may use. It is null where text is plain data, as in an answer. */
export const VariablesContext = createContext<Variable[] | null>(null);

/** Keeps what someone is typing, such as "1." or a row with no key yet, until the value changes from elsewhere. */
export function useBuffer<D>(value: unknown, toBuffer: (value: unknown) => D, onChange: (value: unknown) => void) {
  const [held, setHeld] = useState(() => ({ buffer: toBuffer(value), value }));
  const current = deepEqual(held.value, value) ? held : { buffer: toBuffer(value), value };
  if (current !== held) setHeld(current);
  const change = (buffer: D, parsed: unknown) => {
    setHeld({ buffer, value: parsed });
    if (!deepEqual(parsed, value)) onChange(parsed);
  };
  return [current.buffer, change] as const;
}

/** Resolves a schema's references, and drops the null that makes it optional. */
export function resolveSchema(schema: JsonSchema, definitions = schema.$defs): JsonSchema {
  const { $ref, anyOf, ...own } = schema;
  const choices = anyOf?.filter((choice) => choice.type !== "null");
  const inner = $ref ? definitions?.[$ref.replace("#/$defs/", "")] : choices?.length === 1 ? choices[0] : undefined;
  return { ...(inner && resolveSchema(inner, definitions)), ...own, $defs: definitions };
}
