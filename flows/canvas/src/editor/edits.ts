/** Each edit returns a new graph, which shares with the old one whatever did not change. */

import type { XYPosition } from "@xyflow/react";
import { asObject, type JsonObject } from "../api/json";
import type { HandleName, NodeType } from "../api/types";
import type { Graph, GraphEdge, GraphNode } from "../graph/graph";
import { configOf, edgeKey, handleOf, keyOf, uniqueName } from "../graph/graph";
import { CARD, freePosition, GAP } from "../graph/layout";
import { configuredHandles, ERROR_HANDLE, handlesOf, isStart, nodeTypeOf } from "../graph/nodeTypes";

export const idsOf = (graph: Graph) => new Set(graph.nodes.map((node) => node.id));

const edgeIds = (graph: Graph) =>
  new Set([...graph.edges, ...graph.invalid.edges].map((edge) => String(asObject(edge).id)));

/** Makes a node. Its id is also the state key of its result, so the id is made to read well in a template. */
export function newNode(graph: Graph, nodeType: NodeType, position: XYPosition): GraphNode {
  const name = nodeType.type.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase();
  const id = uniqueName(name, idsOf(graph));
  const data = structuredClone(nodeType.initial_options) as JsonObject;
  const taken = keysOf(graph);
  for (const [option, suffix] of Object.entries(nodeType.initial_keys)) data[option] = claim(id + suffix, taken);
  return { id, type: nodeType.type, data, position: freePosition(graph, position) };
}

/** Collects whatever may be a key of state in the graph: its nodes' ids, and each word in their settings. */
function keysOf(graph: Graph): Set<string> {
  const words = graph.nodes.flatMap((node) => JSON.stringify(configOf(node)).match(/\w+/g) ?? []);
  return new Set([...words, ...graph.nodes.map((node) => node.id.replaceAll("-", "_"))]);
}

function claim(name: string, taken: Set<string>): string {
  const free = uniqueName(name, taken);
  taken.add(free);
  return free;
}

/** Gives a copied node keys of its own, where the graph has another node that writes to those that it came with. */
function withOwnKeys(node: GraphNode, graph: Graph, taken: Set<string>): GraphNode {
  const clashes = Object.entries(nodeTypeOf(node)?.initial_keys ?? {}).filter(([option]) => {
    const key = configOf(node)[option];
    return key && graph.nodes.some((other) => configOf(other)[option] === key);
  });
  const keys = clashes.map(([option, suffix]) => [option, claim(node.id.replaceAll("-", "_") + suffix, taken)]);
  return keys.length ? { ...node, data: { ...configOf(node), ...Object.fromEntries(keys) } } : node;
}

export function connect(graph: Graph, source: string, handle: HandleName, target: string): Graph {
  const into = graph.nodes.find((node) => node.id === target);
  if (!into || isStart(into) || !idsOf(graph).has(source)) return graph;
  if (graph.edges.some((edge) => keyOf(edge) === edgeKey(source, handle, target))) return graph;
  const id = uniqueName([source, handle, target].filter(Boolean).join("-"), edgeIds(graph));
  return { ...graph, edges: [...graph.edges, { id, source, ...(handle && { sourceHandle: handle }), target }] };
}

export function remove(graph: Graph, nodeIds: string[], edgeKeys: string[] = []): Graph {
  const [nodes, edges] = [new Set(nodeIds), new Set(edgeKeys)];
  const stays = (edge: GraphEdge) => !nodes.has(edge.source) && !nodes.has(edge.target) && !edges.has(keyOf(edge));
  return { ...graph, nodes: graph.nodes.filter((node) => !nodes.has(node.id)), edges: graph.edges.filter(stays) };
}

export function move(graph: Graph, positions: Map<string, XYPosition>): Graph {
  const nodes = graph.nodes.map((node) => {
    const to = positions.get(node.id);
    return to ? { ...node, position: { x: Math.round(to.x), y: Math.round(to.y) } } : node;
  });
  return { ...graph, nodes };
}

/** Moves the nodes at or past `x` one column to the right. */
export function makeRoom(graph: Graph, x: number): Graph {
  const past = graph.nodes.filter((node) => node.position.x >= x);
  return move(
    graph,
    new Map(past.map(({ id, position }) => [id, { ...position, x: position.x + CARD.width + GAP.x }])),
  );
}

/** Replaces a node's settings. If that gives one of its handles a new, unused name, the handle's edges follow. */
export function configure(graph: Graph, id: string, data: JsonObject): Graph {
  const old = graph.nodes.find((node) => node.id === id);
  if (!old) return graph;
  const node = { ...old, data };
  const [before, after] = [configuredHandles(old), configuredHandles(node)];
  const gone = before.filter((handle) => !after.includes(handle));
  const from = before.length === after.length && gone.length === 1 ? gone[0] : undefined;
  const to = from && after[before.indexOf(from)];
  const isRename = to && ![...handlesOf(old), ERROR_HANDLE].includes(to);
  const follow = (edge: GraphEdge) =>
    isRename && edge.source === id && handleOf(edge) === from ? { ...edge, sourceHandle: to } : edge;
  return { ...graph, nodes: graph.nodes.map((each) => (each === old ? node : each)), edges: graph.edges.map(follow) };
}

/** Adds the copied nodes and the edges among them, under new ids where theirs are taken. */
export function paste(graph: Graph, copied: Graph, corner: XYPosition): Graph {
  const [takenNodes, takenEdges, takenKeys] = [idsOf(graph), edgeIds(graph), keysOf(graph)];
  const wanted = graph.nodes.some(isStart) ? copied.nodes.filter((node) => !isStart(node)) : copied.nodes;
  const left = Math.min(...wanted.map((node) => node.position.x));
  const top = Math.min(...wanted.map((node) => node.position.y));
  const ids = new Map(wanted.map((node) => [node.id, claim(node.id, takenNodes)]));
  const nodes = wanted.map((node) => ({
    ...withOwnKeys({ ...node, id: ids.get(node.id) ?? node.id }, graph, takenKeys),
    position: { x: Math.round(corner.x + node.position.x - left), y: Math.round(corner.y + node.position.y - top) },
  }));
  const edges = copied.edges.flatMap((edge) => {
    const [source, target] = [ids.get(edge.source), ids.get(edge.target)];
    return source && target ? [{ ...edge, id: claim(`${source}-${target}`, takenEdges), source, target }] : [];
  });
  return { ...graph, nodes: [...graph.nodes, ...nodes], edges: [...graph.edges, ...edges] };
}

/** Gives a node another id. Its result keeps its state key, so that later templates still find it. */
export function rename(graph: Graph, id: string, to: string): Graph {
  const swap = (name: string) => (name === id ? to : name);
  const renamed = (node: GraphNode) => {
    const key = nodeTypeOf(node)?.result && !configOf(node).output_key ? { output_key: id.replaceAll("-", "_") } : {};
    return { ...node, id: to, data: { ...configOf(node), ...key } };
  };
  return {
    ...graph,
    nodes: graph.nodes.map((node) => (node.id === id ? renamed(node) : node)),
    edges: graph.edges.map((edge) => ({ ...edge, source: swap(edge.source), target: swap(edge.target) })),
  };
}
