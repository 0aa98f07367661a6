/** A graph is a flow's JSON, edited as it was stored, so whatever the canvas does not know is saved back untouched. */

import type { XYPosition } from "@xyflow/react";
import { asList, asObject, isObject, type JsonObject } from "../api/json";
import type { HandleName } from "../api/types";

export type GraphNode = JsonObject & { id: string; position: XYPosition };
export type GraphEdge = JsonObject & { source: string; target: string };

export type Graph = {
  nodes: GraphNode[];
  edges: GraphEdge[];
  /** `invalid` keeps what cannot be drawn: a node without a unique id, or an edge to a missing node. */
  invalid: { nodes: unknown[]; edges: unknown[] };
  extra: JsonObject;
};

export const isGraph = (value: unknown) => isObject(value) && Array.isArray(value.nodes);

/** Reads a flow's JSON as a graph. Its nodes may lack positions, which `readAndLayOut` adds. */
export function readGraph({ nodes, edges, ...extra }: JsonObject): Graph {
  const graph: Graph = { nodes: [], edges: [], invalid: { nodes: [], edges: [] }, extra };
  const ids = new Set<unknown>();
  for (const node of asList(nodes)) {
    if (isObject(node) && typeof node.id === "string" && node.id && !ids.has(node.id)) {
      ids.add(node.id);
      graph.nodes.push(node as GraphNode);
    } else graph.invalid.nodes.push(node);
  }
  for (const edge of asList(edges)) {
    if (isObject(edge) && ids.has(edge.source) && ids.has(edge.target)) graph.edges.push(edge as GraphEdge);
    else graph.invalid.edges.push(edge);
  }
  return graph;
}

export const writeGraph = ({ nodes, edges, invalid, extra }: Graph): JsonObject => ({
  nodes: [...nodes, ...invalid.nodes],
  edges: [...edges, ...invalid.edges],
  ...extra,
});

export const configOf = (node: GraphNode) => asObject(node.data);

export function labelOf(node: GraphNode): string {
  const { label } = configOf(node);
  return typeof label === "string" && label ? label : node.id;
}

export const handleOf = (edge: GraphEdge): HandleName => (edge.sourceHandle ? String(edge.sourceHandle) : null);

/** An edge's key identifies it by what it connects, whatever its id is. */
export const edgeKey = (source: string, handle: HandleName, target: string) => JSON.stringify([source, handle, target]);

export const keyOf = (edge: GraphEdge) => edgeKey(edge.source, handleOf(edge), edge.target);

/** Returns the name if it is free, or else the first of name_2, name_3… that is. */
export function uniqueName(name: string, taken: Set<string>): string {
  if (!taken.has(name)) return name;
  const stem = name.replace(/_\d+$/, "");
  let number = 2;
  while (taken.has(`${stem}_${number}`)) number++;
  return `${stem}_${number}`;
}
