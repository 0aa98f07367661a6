/** This module holds the server's node types, and reads a node's handles and summary from its type. */

import { api } from "../api/client";
import { asList, asObject, asText, isObject } from "../api/json";
import type { HandleName, NodeType, Page } from "../api/types";
import { configOf, type GraphNode } from "./graph";

export const ERROR_HANDLE = "error";

/** `loadNodeTypes` fills this map once, before any graph is read. */
export const nodeTypes = new Map<unknown, NodeType>();

export async function loadNodeTypes() {
  for (const nodeType of (await api.get<Page<NodeType>>("/flows/node-types")).results)
    nodeTypes.set(nodeType.type, nodeType);
}

export const nodeTypeOf = (node: GraphNode) => nodeTypes.get(node.type);

export const isStart = (node: GraphNode) => nodeTypeOf(node)?.accepts_edges === false;

/** Tells whether a node calls a model and names none. */
export function usesDefaultModel(node: GraphNode): boolean {
  return "model" in (nodeTypeOf(node)?.schema.properties ?? {}) && !configOf(node).model;
}

/** Lists the handles that a node's settings name, such as a Switch's cases. */
export function configuredHandles(node: GraphNode): string[] {
  const key = nodeTypeOf(node)?.handles_from;
  return key ? asList(configOf(node)[key]).map((row) => asText(asObject(row).handle)) : [];
}

/** Lists a node's handles, except `error`, which every node has. */
export function handlesOf(node: GraphNode): HandleName[] {
  const all = new Set([...configuredHandles(node), ...(nodeTypeOf(node)?.handles ?? [null])]);
  return [...all].filter((handle) => handle !== ERROR_HANDLE && handle !== "");
}

export function summaryOf(node: GraphNode): string {
  const nodeType = nodeTypeOf(node);
  if (!nodeType) return "Unknown type";
  const config = configOf(node);
  return nodeType.headline.map((key) => summarize(config[key])).find(Boolean) ?? nodeType.summary;
}

function summarize(value: unknown): string {
  if (Array.isArray(value)) {
    return value.map((row) => asText(isObject(row) ? (row.name ?? Object.values(row)[0]) : row)).join(", ");
  }
  if (isObject(value)) return "nodes" in value ? "A graph in place" : Object.keys(value).join(", ");
  return asText(value ?? "").slice(0, 200);
}
