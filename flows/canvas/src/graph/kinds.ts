/** The server's node types, and what they say of a node. */

import { api } from "../api/client";
import { asList, asObject, asText, isObject } from "../api/json";
import type { HandleName, NodeType, Page } from "../api/types";
import { configOf, type GraphNode } from "./graph";

export const ERROR = "error";

/** Filled once, before any graph is read. */
export const kinds = new Map<unknown, NodeType>();

export async function loadKinds() {
  for (const kind of (await api.get<Page<NodeType>>("/flows/node-types")).results) kinds.set(kind.type, kind);
}

export const kindOf = (node: GraphNode) => kinds.get(node.type);

export const isStart = (node: GraphNode) => kindOf(node)?.accepts_edges === false;

/** The handles that the rows of its config name, such as a Switch's cases. */
export function ownHandles(node: GraphNode): string[] {
  const key = kindOf(node)?.handles_from;
  return key ? asList(configOf(node)[key]).map((row) => asText(asObject(row).handle)) : [];
}

/** All but `error`, which every node has. */
export function handlesOf(node: GraphNode): HandleName[] {
  const all = new Set([...ownHandles(node), ...(kindOf(node)?.handles ?? [null])]);
  return [...all].filter((handle) => handle !== ERROR && handle !== "");
}

export function summaryOf(node: GraphNode): string {
  const kind = kindOf(node);
  if (!kind) return "Unknown type";
  const config = configOf(node);
  return kind.headline.map((key) => inBrief(config[key])).find(Boolean) ?? kind.summary;
}

function inBrief(value: unknown): string {
  if (Array.isArray(value)) {
    return value.map((row) => asText(isObject(row) ? (row.name ?? Object.values(row)[0]) : row)).join(", ");
  }
  if (isObject(value)) return "nodes" in value ? "A graph in place" : Object.keys(value).join(", ");
  return asText(value ?? "").slice(0, 200);
}
