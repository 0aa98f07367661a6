/** Before two people's graphs are merged, this module makes each id and each key of state mean one thing in both. */

import { deepEqual } from "fast-equals";
import { configOf, type Graph, type GraphNode, keyOf, labelOf, uniqueName } from "../graph/graph";
import { idsOf, typeKey, withNames } from "./edits";
import { mapSides, type Sides } from "./mergeValue";
import { followMoves, type KeyMove } from "./references";
import { listedKeys, Paths, resultKeys, roundKeys, wordsOf, writtenKeys } from "./stateKeys";

export type Side = "mine" | "theirs";

export const byId = (graph: Graph) => new Map(graph.nodes.map((node) => [node.id, node]));

/** Gives nodes other ids, and moves results to other keys. Edges and references follow. */
function withChanges(graph: Graph, ids: Map<string, string>, moves: KeyMove[]): Graph {
  if (!ids.size && !moves.length) return graph;
  const swap = (id: string) => ids.get(id) ?? id;
  const nodes = followMoves(graph, moves).nodes.map((node) => {
    const keys = new Map(moves.filter(({ writers }) => writers.includes(node.id)).map(({ from, to }) => [from, to]));
    return keys.size || ids.has(node.id) ? withNames(node, swap(node.id), keys) : node;
  });
  const edges = graph.edges.map((edge) => ({ ...edge, source: swap(edge.source), target: swap(edge.target) }));
  return { ...graph, nodes, edges: ids.size ? edges : graph.edges };
}

/** Finds my new nodes that share only their id with one of theirs, as when two people each add an LLM. */
function namesakes({ base, mine, theirs }: Sides<Graph>): GraphNode[] {
  const [old, others] = [idsOf(base), byId(theirs)];
  const meaning = (graph: Graph, node: GraphNode) => [
    node.type,
    configOf(node),
    new Set(graph.edges.filter((edge) => edge.target === node.id).map(keyOf)),
  ];
  return mine.nodes.filter((node) => {
    const other = others.get(node.id);
    return other && !old.has(node.id) && !deepEqual(meaning(mine, node), meaning(theirs, other));
  });
}

/** Lists the keys that each side sets and the base did not, with the nodes that set them. */
function newKeys(sides: Sides<Graph>): Sides<Map<string, GraphNode[]>> {
  const old = new Set(sides.base.nodes.flatMap(writtenKeys));
  return mapSides(sides, (graph) => {
    const writers = new Map<string, GraphNode[]>();
    for (const node of graph.nodes)
      for (const key of writtenKeys(node)) if (!old.has(key)) writers.set(key, [...(writers.get(key) ?? []), node]);
    return writers;
  });
}

/** Lists the new keys that we both set, and in no node that we share. */
function sharedKeys(sides: Sides<Graph>, apart = new Set<string>()) {
  const { mine, theirs } = newKeys(sides);
  return [...mine].flatMap(([key, own]) => {
    const others = theirs.get(key) ?? [];
    const isOneNode = own.some(({ id }) => !apart.has(id) && others.some((other) => other.id === id));
    return others.length && !isOneNode ? [{ key, own, others }] : [];
  });
}

/** Gives my new nodes and their results names that theirs do not have. `renamed` gains the ids that change. */
function withOwnNames(sides: Sides<Graph>, renamed: Map<string, string>): Graph {
  const twins = namesakes(sides);
  // A key that its author typed among a node's values or fields is theirs to rename.
  const clashes = sharedKeys(sides, new Set(twins.map(({ id }) => id))).filter(
    ({ key, own }) => !own.some((node) => listedKeys(node).includes(key)),
  );
  if (!twins.length && !clashes.length) return sides.mine;
  const nodes = Object.values(sides).flatMap((graph) => graph.nodes);
  const taken = new Set([...wordsOf({ nodes }), ...nodes.map(({ id }) => id)]);
  const names = new Map<string, string>();
  for (const name of new Set([...twins.map(({ id }) => id), ...clashes.map(({ key }) => key)])) {
    const free = uniqueName(name, taken);
    taken.add(free);
    names.set(name, free);
  }
  const ids = new Map(twins.map(({ id }) => [id, names.get(id) ?? id]));
  const moves = clashes.map(({ key, own }) => ({
    writers: own.map(({ id }) => id),
    from: key,
    to: names.get(key) ?? key,
  }));
  for (const [from, to] of ids) renamed.set(from, to);
  // Two nodes that looked the same differ once one of them reads or follows a renamed node.
  return withOwnNames({ ...sides, mine: withChanges(sides.mine, ids, moves) }, renamed);
}

/** Loops that run side by side may not share an item or an index, so my new ones give way to theirs. */
function withOwnRoundKeys({ base, mine, theirs }: Sides<Graph>): Graph {
  const newLoops = (graph: Graph, other: Graph) => {
    const known = new Set([...idsOf(base), ...idsOf(other)]);
    return graph.nodes.filter((node) => roundKeys(node).size && !known.has(node.id));
  };
  const [own, others] = [newLoops(mine, theirs), newLoops(theirs, mine)];
  if (!own.length || !others.length) return mine;
  const both = { ...mine, nodes: [...mine.nodes, ...theirs.nodes], edges: [...mine.edges, ...theirs.edges] };
  const [paths, taken] = [new Paths(both), wordsOf(both)];
  const isBefore = (first: GraphNode, second: GraphNode) => paths.upstreamOf([second.id]).has(first.id);
  for (const loop of own) {
    const beside = others.filter((other) => !isBefore(loop, other) && !isBefore(other, loop));
    const used = beside.flatMap((other) => [...roundKeys(other).values()]);
    for (const [option, key] of [...roundKeys(loop)].filter(([, key]) => used.includes(key))) {
      const free = uniqueName(key, taken.add(key));
      taken.add(free);
      mine = typeKey(mine, loop.id, option, free).after;
    }
  }
  return mine;
}

/** Where one of us gave a result another key, the other's references follow it too. */
function withAgreedKeys(sides: Sides<Graph>, keep: Side, overlaps: string[]): Sides<Graph> {
  const nodes = mapSides(sides, byId);
  const results = sides.base.nodes.flatMap((node) =>
    [...resultKeys(node).keys()].flatMap((option) => {
      const keys = mapSides(nodes, (side) => resultKeys(side.get(node.id) ?? node).get(option) ?? "");
      if (!keys.mine || !keys.theirs) return [];
      const changed = [...new Set([keys.mine, keys.theirs])].filter((key) => key !== keys.base);
      if (changed.length > 1) overlaps.push(`You both renamed the result of “${labelOf(node)}”.`);
      return changed.length ? [{ id: node.id, keys, to: changed.length > 1 ? keys[keep] : changed.join() }] : [];
    }),
  );
  const agreed = (side: keyof Sides<Graph>) => {
    const moves = results.map(({ id, keys, to }) => ({ writers: [id], from: keys[side], to }));
    return withChanges(
      sides[side],
      new Map(),
      moves.filter(({ from, to }) => from !== to),
    );
  };
  return { base: agreed("base"), mine: agreed("mine"), theirs: agreed("theirs") };
}

export function alignNames(given: Sides<Graph>, keep: Side, overlaps: string[]) {
  const renamed = new Map<string, string>();
  const separate = { ...given, mine: withOwnRoundKeys({ ...given, mine: withOwnNames(given, renamed) }) };
  for (const { key, own, others } of sharedKeys(separate)) {
    const names = [...own, ...others].map((node) => `“${labelOf(node)}”`).join(" and ");
    overlaps.push(`You both set “${key}”, in ${names}. Both nodes are kept, so one value may replace the other.`);
  }
  return { sides: withAgreedKeys(separate, keep, overlaps), renamed };
}
