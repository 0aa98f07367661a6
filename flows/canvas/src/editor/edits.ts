/** Each edit returns a new graph, which shares with the old one whatever did not change. */

import type { XYPosition } from "@xyflow/react";
import { deepEqual } from "fast-equals";
import { asObject, type JsonObject, withKey } from "../api/json";
import type { HandleName, NodeType } from "../api/types";
import type { Graph, GraphEdge, GraphNode } from "../graph/graph";
import { configOf, edgeKey, handleOf, keyOf, uniqueName } from "../graph/graph";
import { CARD, freePosition, GAP } from "../graph/layout";
import { configuredHandles, ERROR_HANDLE, handlesOf, isStart, nodeTypeOf } from "../graph/nodeTypes";
import { followMoves, followSettings } from "./references";
import { defaultKey, listedKeys, resultKeys, roundKeys, wordsOf, writtenKeys } from "./stateKeys";

export const idsOf = (graph: Graph) => new Set(graph.nodes.map((node) => node.id));

const edgeIds = (graph: Graph) =>
  new Set([...graph.edges, ...graph.invalid.edges].map((edge) => String(asObject(edge).id)));

/** Makes a node. Its id is also the state key of its result, so the id is made to read well in a template. */
export function newNode(graph: Graph, nodeType: NodeType, position: XYPosition): GraphNode {
  const name = nodeType.type.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase();
  const id = uniqueName(name, idsOf(graph));
  const data = structuredClone(nodeType.initial_options) as JsonObject;
  const taken = wordsOf(graph);
  for (const [option, suffix] of Object.entries(nodeType.initial_keys)) data[option] = claim(id + suffix, taken);
  return { id, type: nodeType.type, data, position: freePosition(graph, position) };
}

function claim(name: string, taken: Set<string>): string {
  const free = uniqueName(name, taken);
  taken.add(free);
  return free;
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

/** Tells whether an option names a key of state that other nodes read, as `output_key` and a Loop's `item_key` do. */
export const isKeyOption = (node: GraphNode, option: string) =>
  option === "output_key" || roundKeys(node).has(option) || option in (nodeTypeOf(node)?.initial_keys ?? {});

/** This is the graph before someone began to retype a key, and after their latest letter. */
export type KeyTyping = { option: string; before: Graph; after: Graph };

/**
 * Sets an option that names a key of state, and makes references follow. Each letter is applied to the graph as it was
 * before the first, so that on its way to `total_tax` a key does not take over the readers of `total`.
 */
export function typeKey(graph: Graph, id: string, option: string, key: unknown, last?: KeyTyping): KeyTyping {
  const before = last?.option === option && deepEqual(last.after, graph) ? last.before : graph;
  const withNewKey = (node: GraphNode) =>
    node.id === id ? { ...node, data: withKey(configOf(node), option, key) } : node;
  const old = before.nodes.find((node) => node.id === id);
  const followed = old ? followSettings(before, old, withNewKey(old)) : before;
  return { option, before, after: { ...followed, nodes: followed.nodes.map(withNewKey) } };
}

/** Chooses the copies' ids, and a new key for each of their results that would overwrite a value of the graph's. */
function namesForCopies(graph: Graph, copies: GraphNode[]) {
  const takenIds = idsOf(graph);
  const words = wordsOf({ nodes: [...graph.nodes, ...copies] });
  const written = new Set(graph.nodes.flatMap((node) => [...writtenKeys(node), ...roundKeys(node).values()]));
  // A key that the copies also set by name, as a SetState does, is a variable that their author shares on purpose.
  const shared = new Set(copies.flatMap(listedKeys));
  const [ids, keys] = [new Map<string, string>(), new Map<string, string>()];
  for (const node of copies) {
    const suffixes = nodeTypeOf(node)?.initial_keys ?? {};
    const isNamedById = resultKeys(node).has("output_key") && !configOf(node).output_key;
    const key = defaultKey(node.id);
    const moves = isNamedById && !shared.has(key) && (written.has(key) || takenIds.has(node.id));
    if (moves && !keys.has(key)) keys.set(key, claim(key, words));
    const id = claim((isNamedById && keys.get(key)) || node.id, takenIds);
    ids.set(node.id, id);
    for (const [option, from] of resultKeys(node)) {
      if (written.has(from) && !shared.has(from) && !keys.has(from))
        keys.set(from, claim(option in suffixes ? defaultKey(id) + suffixes[option] : from, words));
    }
  }
  return { ids, keys };
}

/** Lists the keys that nodes from elsewhere set by name, and the graph sets too. A duplicate shares its keys on purpose. */
export function keysInCommon(graph: Graph, copied: Graph): string[] {
  const written = new Set(graph.nodes.flatMap(writtenKeys));
  const isDuplicate = (copy: GraphNode) =>
    graph.nodes.some(({ id, data }) => id === copy.id && deepEqual(data, copy.data));
  const foreign = copied.nodes.filter((node) => !isStart(node) && !isDuplicate(node));
  return [...new Set(foreign.flatMap(listedKeys))].filter((key) => written.has(key));
}

/** Gives a node another id, and its results the keys that `keys` has for them. Its other results stay where they were. */
export function withNames(node: GraphNode, id: string, keys: Map<string, string>): GraphNode {
  const implied = resultKeys({ ...node, id });
  const wanted = [...resultKeys(node)].map(([option, key]) => [option, keys.get(key) ?? key] as const);
  const changed = wanted.filter(([option, key]) => implied.get(option) !== key);
  return changed.length
    ? { ...node, id, data: { ...configOf(node), ...Object.fromEntries(changed) } }
    : { ...node, id };
}

/** Adds the copied nodes and their edges, under new ids and keys where theirs are taken. Their references follow. */
export function paste(graph: Graph, copied: Graph, corner: XYPosition): Graph {
  const spareStarts = graph.nodes.some(isStart) ? copied.nodes.filter(isStart).map(({ id }) => id) : [];
  const part = remove(copied, spareStarts);
  const { ids, keys } = namesForCopies(graph, part.nodes);
  const moves = [...keys].map(([from, to]) => {
    const writers = part.nodes.filter((node) => writtenKeys(node).includes(from)).map(({ id }) => id);
    return { writers, from, to };
  });
  const left = Math.min(...part.nodes.map((node) => node.position.x));
  const top = Math.min(...part.nodes.map((node) => node.position.y));
  const nodes = followMoves(part, moves).nodes.map((node) => ({
    ...withNames(node, ids.get(node.id) ?? node.id, keys),
    position: { x: Math.round(corner.x + node.position.x - left), y: Math.round(corner.y + node.position.y - top) },
  }));
  const takenEdges = edgeIds(graph);
  const edges = part.edges.flatMap((edge) => {
    const [source, target] = [ids.get(edge.source), ids.get(edge.target)];
    return source && target ? [{ ...edge, id: claim(`${source}-${target}`, takenEdges), source, target }] : [];
  });
  return { ...graph, nodes: [...graph.nodes, ...nodes], edges: [...graph.edges, ...edges] };
}
