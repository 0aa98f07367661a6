/** This module says how one graph differs from another, as publishing and rolling back show it. */

import { deepEqual } from "fast-equals";
import { configOf, type Graph, type GraphNode, keyOf } from "../graph/graph";
import { freePosition } from "../graph/layout";

export type Change = "added" | "changed" | "removed";
export type ChangedOption = { option: string; before: unknown; after: unknown };
export type ChangedNode = { node: GraphNode; change: Change; options: ChangedOption[] };

export type Difference = {
  /** This is the later graph, with the nodes and edges that were removed put back, so that they can be drawn. */
  graph: Graph;
  nodes: Map<string, ChangedNode>;
  /** The edges are named by their keys. */
  edges: Map<string, Change>;
  /** These keys of the graph itself differ, such as `notes`. */
  others: string[];
};

function changedOptions(before: Record<string, unknown>, after: Record<string, unknown>): ChangedOption[] {
  return [...new Set([...Object.keys(after), ...Object.keys(before)])]
    .map((option) => ({ option, before: before[option], after: after[option] }))
    .filter((each) => !deepEqual(each.before, each.after));
}

function changeOf(before: GraphNode | undefined, after: GraphNode | undefined): ChangedNode[] {
  const options = changedOptions(before ? configOf(before) : {}, after ? configOf(after) : {});
  if (!after) return before ? [{ node: before, change: "removed", options }] : [];
  if (!before) return [{ node: after, change: "added", options }];
  if (before.type !== after.type) options.unshift({ option: "type", before: before.type, after: after.type });
  return options.length ? [{ node: after, change: "changed", options }] : [];
}

/** A node that was only moved does what it did before, and does not count as changed. */
export function differenceOf(before: Graph, after: Graph): Difference {
  const nodesOf = (graph: Graph) => new Map(graph.nodes.map((node) => [node.id, node]));
  const edgesOf = (graph: Graph) => new Map(graph.edges.map((edge) => [keyOf(edge), edge]));
  const [oldNodes, newNodes, oldEdges, newEdges] = [nodesOf(before), nodesOf(after), edgesOf(before), edgesOf(after)];
  const [allNodes, allEdges] = [new Map([...oldNodes, ...newNodes]), new Map([...oldEdges, ...newEdges])];
  const nodes = [...allNodes.keys()].flatMap((id) => changeOf(oldNodes.get(id), newNodes.get(id)));
  const edges = [...allEdges.keys()].filter((key) => oldEdges.has(key) !== newEdges.has(key));
  const graph = { ...after, nodes: [...after.nodes], edges: [...allEdges.values()] };
  // A new node often stands where a removed one stood, and must not hide it.
  for (const node of before.nodes.filter(({ id }) => !newNodes.has(id)))
    graph.nodes.push({ ...node, position: freePosition(graph, node.position) });
  return {
    graph,
    nodes: new Map(nodes.map((each) => [each.node.id, each])),
    edges: new Map(edges.map((key) => [key, newEdges.has(key) ? "added" : "removed"])),
    others: changedOptions(before.extra, after.extra).map(({ option }) => option),
  };
}
