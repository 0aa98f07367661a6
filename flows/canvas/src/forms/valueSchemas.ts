/** This module says what a value is meant to be, so that typed text is read as that and not guessed at. */

import { asList, asObject, asText, isNumber, isObject, type JsonObject, parseOrText, withKey } from "../api/json";
import type { JsonSchema } from "../api/types";
import { columnsOf, type Field, isOptional, plainItemsOf, typeOf } from "./fields";

/** Reads text as the value that it spells, unless that would respell it, as 1.1 does "1.10", or the server's 2.0 "2.00". */
export const parseIfExact = (text: string) =>
  asText(parseOrText(text)) === text && !/\.0{2,}$/.test(text) ? parseOrText(text) : text;

/** Reads text as `parseIfExact` does, and a list or an object however it is spaced. */
export const parseAsTyped = (text: string) => (/^\s*[[{]/.test(text) ? parseOrText(text) : parseIfExact(text));

/** Returns the reader of text for a value whose schema names its type. */
export function readerFor({ type }: JsonSchema): ((text: string) => unknown) | undefined {
  if (type === "string") return asText;
  return type === "number" || type === "integer" ? parseOrText : undefined;
}

export function schemaOfFields(fields: Field[]): JsonSchema {
  const properties = Object.fromEntries(fields.map((field) => [field.name, schemaOfField(field)]));
  return { type: "object", properties, required: fields.filter((field) => !isOptional(field)).map(({ name }) => name) };
}

export function schemaOfField(field: Field): JsonSchema {
  const [type, columns] = [typeOf(field), columnsOf(field)];
  const own = { type, description: field.description ?? field.label, default: field.default };
  const inside = columns.length ? schemaOfFields(columns) : undefined;
  if (type === "array") return { ...own, items: inside ?? { type: plainItemsOf(field) } };
  return { ...inside, ...own, enum: asList(field.options).length ? field.options : undefined };
}

/** Returns what a field's type says of its `default` or its `options`. */
export function schemaWithin(field: JsonObject, key: string): JsonSchema {
  const { type, items, properties } = schemaOfField(field as Field);
  if (key === "default") return { type, items, properties };
  return key === "options" ? { items: { type: (items ?? { type }).type, "x-widget": "value" } } : {};
}

/** Turns a field's default and options into its new type, where they spell a value of that type. */
export function withValuesRetyped(field: JsonObject): JsonObject {
  const kindOf = (value: unknown) => (isNumber(value) ? "number" : typeof value);
  const wanted = field.type === "integer" ? "number" : field.type;
  function retyped(value: unknown) {
    if (!["string", "number", "boolean"].includes(kindOf(value))) return value;
    const read = wanted === "string" ? asText(value) : parseOrText(asText(value));
    return read !== null && kindOf(read) === wanted ? read : value;
  }
  const options = Array.isArray(field.options) ? field.options.map(retyped) : field.options;
  return withKey(withKey(field, "default", retyped(field.default)), "options", options);
}

/** Returns the schema of one key of an object, if the object's schema has one. */
export function schemaOfKey({ properties, additionalProperties }: JsonSchema, key: string): JsonSchema {
  const own = Object.hasOwn(asObject(properties), key) ? properties?.[key] : additionalProperties;
  return isObject(own) ? own : {};
}
