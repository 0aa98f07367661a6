/** A flow's JSON. It is edited as it was stored, so whatever the canvas does not know is saved back untouched. */

import type { XYPosition } from "@xyflow/react";
import { asList, asObject, isObject, type JsonObject } from "../api/json";
import type { HandleName } from "../api/types";

export type GraphNode = JsonObject & { id: string; position: XYPosition };
export type GraphEdge = JsonObject & { source: string; target: string };

export type Graph = {
  nodes: GraphNode[];
  edges: GraphEdge[];
  /** What cannot be drawn: a node with no id of its own, or an edge to nowhere. */
  strays: { nodes: unknown[]; edges: unknown[] };
  rest: JsonObject;
};

/** Its nodes may lack positions until `placed` has seen it. */
export function readGraph({ nodes, edges, ...rest }: JsonObject): Graph {
  const graph: Graph = { nodes: [], edges: [], strays: { nodes: [], edges: [] }, rest };
  const ids = new Set<unknown>();
  for (const node of asList(nodes)) {
    if (isObject(node) && typeof node.id === "string" && node.id && !ids.has(node.id)) {
      ids.add(node.id);
      graph.nodes.push(node as GraphNode);
    } else graph.strays.nodes.push(node);
  }
  for (const edge of asList(edges)) {
    if (isObject(edge) && ids.has(edge.source) && ids.has(edge.target)) graph.edges.push(edge as GraphEdge);
    else graph.strays.edges.push(edge);
  }
  return graph;
}

export const writeGraph = ({ nodes, edges, strays, rest }: Graph): JsonObject => ({
  nodes: [...nodes, ...strays.nodes],
  edges: [...edges, ...strays.edges],
  ...rest,
});

export const configOf = (node: GraphNode) => asObject(node.data);

export function labelOf(node: GraphNode): string {
  const { label } = configOf(node);
  return typeof label === "string" && label ? label : node.id;
}

export const handleOf = (edge: GraphEdge): HandleName => (edge.sourceHandle ? String(edge.sourceHandle) : null);

/** What an edge means, whatever its id. */
export const route = (source: string, handle: HandleName, target: string) => JSON.stringify([source, handle, target]);

export const routeOf = (edge: GraphEdge) => route(edge.source, handleOf(edge), edge.target);
