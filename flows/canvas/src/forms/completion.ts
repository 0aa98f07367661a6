/** This module finds the variables, and the paths into their values, that can complete what is being typed. */

import { isObject, type JsonObject } from "../api/json";
import { pluralize } from "../ui/format";
import type { Variable } from "./control";

const MAX_SUGGESTIONS = 100;
const WORD = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const SUBSCRIPT = String.raw`\[(?:-?\d+|"[^"\\]*"|'[^'\\]*')\]`;
const PATH = new RegExp(String.raw`${WORD}(?:\.[\p{L}\p{N}_]*|${SUBSCRIPT})*$`, "u");
const STEP = new RegExp(String.raw`[\p{L}\p{N}_]+|${SUBSCRIPT}`, "gu");
const IS_WORD = new RegExp(`^${WORD}$`, "u");
const KEYWORDS = new Set("and or not in is if else elif endif for endfor set true false none null".split(" "));

/** Returns the part of a path that is typed at the end of `before`, if a variable may stand there. */
export function typedPath(before: string, isExpression: boolean): string | undefined {
  const code = /\{[{%]((?:(?![}%]\}).)*)$/s.exec(before)?.[1] ?? (isExpression ? before : undefined);
  if (code === undefined || /["']/.test(code.replace(/"[^"]*"|'[^']*'/g, ""))) return undefined;
  if (!code.trim()) return "";
  const found = PATH.exec(code);
  // What follows these is a filter, a test, or a key of something that is not a path.
  return found && !/(\|\s*|\bis\s+(not\s+)?|\.)$/.test(code.slice(0, found.index)) ? found[0] : undefined;
}

export function valueAt(state: JsonObject | undefined, path: string): unknown {
  let value: unknown = state;
  for (const step of path.match(STEP) ?? []) {
    const key = step.replace(/^\[["']?|["']?\]$/g, "");
    if (Array.isArray(value)) value = /^-?\d+$/.test(key) ? value.at(Number(key)) : undefined;
    else value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}

function glimpse(value: unknown): string {
  if (Array.isArray(value)) return pluralize(value.length, "item");
  return isObject(value) ? pluralize(Object.keys(value).length, "key") : JSON.stringify(value).slice(0, 60);
}

/** Lists the paths one step into a value, each with the key that it adds. Of a list, only the first item is offered. */
export function pathsInto(path: string, value: unknown): (Variable & { key: string })[] {
  if (Array.isArray(value)) return value.length ? [{ key: "", name: `${path}[0]`, from: glimpse(value[0]) }] : [];
  return Object.entries(isObject(value) ? value : {}).map(([key, inner]) => ({
    key,
    name: IS_WORD.test(key) ? `${path}.${key}` : `${path}[${JSON.stringify(key)}]`,
    from: glimpse(inner),
  }));
}

/** `isWhole` says that what is typed means something as it stands, so that nothing may replace it unasked. */
export function complete(typed: string, variables: Variable[], state?: JsonObject) {
  const [, parent, last = ""] = /^(.*)\.([\p{L}\p{N}_]*)$/u.exec(typed) ?? [];
  const inState = Object.entries(state ?? {})
    .filter(([name]) => IS_WORD.test(name))
    .map(([name, value]) => ({ name, from: glimpse(value) }));
  const beside = [
    ...[...variables, ...inState].filter(({ name }) => name.startsWith(typed)),
    ...(parent ? pathsInto(parent, valueAt(state, parent)).filter(({ key }) => key.startsWith(last)) : []),
  ];
  const value = typed && !typed.endsWith(".") ? valueAt(state, typed) : undefined;
  const found = new Map<string, Variable>();
  for (const each of [...beside, ...pathsInto(typed, value)]) if (!found.has(each.name)) found.set(each.name, each);
  const isKnown = found.delete(typed) || variables.some(({ name }) => name.startsWith(`${typed}.`));
  return {
    suggestions: [...found.values()].slice(0, MAX_SUGGESTIONS),
    isWhole: isKnown || value !== undefined || KEYWORDS.has(typed),
  };
}
