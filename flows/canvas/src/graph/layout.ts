import dagre from "@dagrejs/dagre";
import type { XYPosition } from "@xyflow/react";
import { asObject, type JsonObject } from "../api/json";
import { type Graph, type GraphNode, handleOf, readGraph } from "./graph";
import { handlesOf } from "./nodeTypes";

/** These are the dimensions of a node's card, as styles/canvas.css draws it. */
export const CARD = { width: 200, head: 74, row: 22 };
export const GAP = { x: 56, y: 40 };

export const heightOf = (node: GraphNode) => CARD.head + CARD.row * handlesOf(node).filter(Boolean).length;

/** Gives every node a new position, from left to right. */
export function autoLayout(graph: Graph): Graph {
  const layout = new dagre.graphlib.Graph();
  layout.setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y });
  // Dagre keeps nodes in plain objects, where an id such as "constructor" is taken, so it is given numbers.
  const known = new Map(graph.nodes.map((node, index) => [node.id, { name: `n${index}`, handles: handlesOf(node) }]));
  for (const [index, node] of graph.nodes.entries()) {
    // Dagre lines up centres. With as much room above a card as its rows take below, it lines up their heads.
    layout.setNode(`n${index}`, { width: CARD.width, height: 2 * heightOf(node) - CARD.head });
  }
  const edges = graph.edges.flatMap((edge) => {
    const [from, to] = [known.get(edge.source), known.get(edge.target)];
    return from && to && from !== to
      ? [{ from, to, order: [...from.handles, handleOf(edge)].indexOf(handleOf(edge)) }]
      : [];
  });
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  // Dagre puts the branch that it was given last on top, unless that makes edges cross.
  for (const { from, to } of edges.sort((a, b) => b.order - a.order)) {
    // The weight keeps a node next to its only source.
    layout.setEdge(from.name, to.name, { weight: incoming.get(to)?.length === 1 ? 2 : 1 });
  }
  dagre.layout(layout, { useDynamic: false });
  const nodes = graph.nodes.map((node, index) => {
    const { x, y } = layout.node(`n${index}`);
    return { ...node, position: { x: Math.round(x - CARD.width / 2), y: Math.round(y - CARD.head / 2) } };
  });
  return { ...graph, nodes };
}

const hasPosition = ({ position }: GraphNode) => [asObject(position).x, asObject(position).y].every(Number.isFinite);

/** Reads a flow's JSON for drawing. Nodes that came without a position are laid out below those that have one. */
export function readAndLayOut(flowData: JsonObject): Graph {
  const graph = readGraph(flowData);
  const unplaced = graph.nodes.filter((node) => !hasPosition(node));
  if (!unplaced.length) return graph;
  const top = Math.max(0, ...graph.nodes.filter(hasPosition).map((node) => node.position.y + heightOf(node) + GAP.y));
  const found = new Map(autoLayout({ ...graph, nodes: unplaced }).nodes.map((node) => [node.id, node.position]));
  const nodes = graph.nodes.map((node) => {
    const at = found.get(node.id);
    return at ? { ...node, position: { x: at.x, y: at.y + top } } : node;
  });
  return { ...graph, nodes };
}

/** Returns the position if a new node would cover no other there, or else the first free position below it. */
export function freePosition(graph: Graph, { x, y }: XYPosition): XYPosition {
  const column = graph.nodes.filter((node) => Math.abs(node.position.x - x) < CARD.width);
  for (const node of column.sort((a, b) => a.position.y - b.position.y)) {
    const bottom = node.position.y + heightOf(node);
    if (y < bottom && y + CARD.head > node.position.y) y = bottom + GAP.y;
  }
  return { x: Math.round(x), y: Math.round(y) };
}
