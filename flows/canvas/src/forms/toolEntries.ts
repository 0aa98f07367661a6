/** An entry of an Agent node's `tools` is `TOOL`, `TOOL:TARGET`, a flow's name, `run_flow:NAME` or `ask_person`. */

import { asList, asText, isObject } from "../api/json";
import type { Tool } from "../api/types";

export const ASK_PERSON = "ask_person";
const RUN_FLOW = "run_flow";

export type Catalog = { tools: Tool[]; flows: string[] };

export type Entry =
  { kind: "tool"; name: string; tool: Tool; target?: string } | { kind: "flow" | "person" | "unknown"; name: string };

export function readEntry(value: unknown, { tools, flows }: Catalog): Entry {
  const text = asText(value);
  if (text === ASK_PERSON) return { kind: "person", name: text };
  const colon = text.indexOf(":");
  const [name, target] = colon < 0 ? [text] : [text.slice(0, colon), text.slice(colon + 1)];
  const tool = tools.find((each) => each.name === name);
  if (tool && name !== RUN_FLOW) return { kind: "tool", name, tool, target };
  const flow = name === RUN_FLOW ? target : isPlain(text, tools) ? text : undefined;
  return flow !== undefined && flows.includes(flow) ? { kind: "flow", name: flow } : { kind: "unknown", name: text };
}

/** Tells whether a flow's name can stand alone as an entry, without being taken for a tool's. */
const isPlain = (name: string, tools: Tool[]) =>
  !/:|__/.test(name) && ![ASK_PERSON, RUN_FLOW].includes(name) && !tools.some((tool) => tool.name === name);

export const flowEntry = (name: string, tools: Tool[]) => (isPlain(name, tools) ? name : `${RUN_FLOW}:${name}`);

export const toolEntry = (name: string, target?: string) => (target ? `${name}:${target}` : name);

/** Returns what may still be added. A tool that is limited to a target may be added again, for another. */
export function remaining(entries: Entry[], { tools, flows }: Catalog) {
  const has = (kind: Entry["kind"], name: string) =>
    entries.some((entry) => entry.kind === kind && entry.name === name && !(entry.kind === "tool" && entry.target));
  return {
    tools: tools.filter(({ name }) => name !== RUN_FLOW && !has("tool", name)),
    flows: flows.filter((name) => !has("flow", name)),
    person: !has("person", ASK_PERSON),
  };
}

/** Returns the tools whose name or description has each word of the query. */
export function matching(tools: Tool[], query: string) {
  const words = query.toLowerCase().split(/\s+/);
  return tools.filter((tool) => words.every((word) => `${tool.name} ${tool.description}`.toLowerCase().includes(word)));
}

/** Returns the names of a tool's arguments, with the required ones first and marked. */
export function argumentNames({ arguments: schema }: Tool) {
  const required = asList(schema.required).map(asText);
  const names = isObject(schema.properties) ? Object.keys(schema.properties) : [];
  return [...required.map((name) => `${name} (required)`), ...names.filter((name) => !required.includes(name))];
}
