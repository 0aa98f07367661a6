/** This module reads fields as flows/graph/fields.py does, and their text as flows/pages/field_text.py does. */

import { asList, asObject, asText, isObject, type JsonObject } from "../api/json";
import type { Field as PlainField } from "../api/types";
import { humanize } from "../ui/format";

export type Field = PlainField & { multiline?: unknown; items?: unknown; fields?: unknown };

/** A table's row holds the text of each cell. Its key stays the same while other rows come and go. */
export type Row = { key: number; texts: Map<string, string> };

const JSON_LIST = /^(\[\s*["{].*|\[.*\])$/s;
const LONG_LINE = 80;

export const parseFields = (specs: unknown) =>
  asList(specs)
    .map((spec) => (typeof spec === "string" ? { name: spec } : asObject(spec)))
    .filter((field) => typeof field.name === "string") as Field[];

export const labelOf = (field: Field) => field.label || humanize(field.name);
export const typeOf = (field: Field) => field.type ?? "string";
export const isOptional = (field: Field) => !(field.required ?? !("default" in field));
export const isNumeric = (field: Field) => field.type === "number" || field.type === "integer";

/** Returns the fields of an object, or of each object in a list. */
export function columnsOf(field: Field): Field[] {
  if (field.type === "array") return parseFields(asObject(field.items).fields);
  return field.type === "object" ? parseFields(field.fields) : [];
}

/** Returns the type of a list's items, if it says that they are text, numbers or booleans. */
export function plainItemsOf({ type, items }: Field): string | undefined {
  const isOurs = isObject(items) && Object.keys(items).every((key) => ["type", "strict", "fields"].includes(key));
  const named = isOurs ? items.type : items;
  return ["string", "number", "integer", "boolean"].find((each) => type === "array" && each === named);
}

const isReadByLine = (field: Field) => (plainItemsOf(field) ?? "string") !== "string";

export function isOneLine(field: Field): boolean {
  const text = typeof field.default === "string" ? field.default : "";
  return typeOf(field) === "string" && field.multiline !== true && !text.includes("\n") && text.length <= LONG_LINE;
}

/** Returns a value as text to edit. A list is shown as lines only if reading them back gives the same list. */
export function editable(field: Field, value: unknown): string {
  const isLine = (item: unknown) => typeof item === "string" && item === item.trim() && /^[^[\n].*$/.test(item);
  return Array.isArray(value) && (isReadByLine(field) || value.every(isLine))
    ? value.map(asText).join("\n")
    : asText(value ?? "");
}

/** Returns what to send for typed text. Numbers and JSON stay text, which the server reads without rounding. */
export function read(field: Field, text: string): unknown {
  if (isOneLine(field)) return /^([^\n]*)\n*$/.exec(text)?.[1] ?? text;
  if (field.type === "array" && !text.trim()) return [];
  if (field.type !== "array" || columnsOf(field).length || isReadByLine(field) || JSON_LIST.test(text.trim()))
    return text;
  return text.split("\n").flatMap((line) => line.trim() || []);
}

let lastKey = 0;
export const newRow = (texts: [string, string][] = []): Row => ({ key: ++lastKey, texts: new Map(texts) });

export const filledRows = (rows: Row[]) => rows.filter(({ texts }) => [...texts.values()].some((text) => text.trim()));

/** Returns what a field's control holds at first: rows for a table, text for lines, and otherwise the default. */
export function draftOf(field: Field): unknown {
  const columns = columnsOf(field);
  if (!columns.length) {
    if (field.default == null) return undefined;
    return plainItemsOf(field) && !field.options?.length ? editable(field, field.default) : field.default;
  }
  const objects = (field.type === "array" ? asList(field.default) : [field.default]).map(asObject);
  const textsOf = (object: JsonObject) =>
    columns
      .filter(({ name }) => Object.hasOwn(object, name))
      .map((column): [string, string] => [column.name, editable(column, object[column.name])]);
  return objects.length ? objects.map((object) => newRow(textsOf(object))) : [newRow()];
}

/** Returns what to send for what a field's control holds, or undefined to leave the field out. */
export function sentFor(field: Field, draft: unknown): unknown {
  const columns = columnsOf(field);
  if (!columns.length) return typeof draft === "string" && !field.options?.length ? read(field, draft) : draft;
  const objects = filledRows(draft as Row[]).map(({ texts }) => {
    const filled = columns.filter(({ name }) => texts.get(name)?.trim());
    return Object.fromEntries(filled.map((column) => [column.name, read(column, texts.get(column.name) ?? "")]));
  });
  if (field.type === "array") return objects.length || field.default != null ? objects : undefined;
  return objects[0] ?? (field.default != null || !isOptional(field) ? {} : undefined);
}
