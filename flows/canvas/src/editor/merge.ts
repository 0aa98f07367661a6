/** Joins two people's edits of one version, node by node and setting by setting. */

import { deepEqual } from "fast-equals";
import { asObject, isObject, type JsonObject } from "../api/json";
import { type Graph, type GraphEdge, type GraphNode, labelOf, routeOf } from "../graph/graph";
import { freeName, spelledOut } from "../ui/words";
import { idsOf, rename } from "./edits";
import type { Draft } from "./store";

export type Merged = { draft: Draft; clashes: string[] };

/** Where both changed one value, mine is taken and its path is told. Theirs is in the saved versions. */
function mergeValue(
  base: unknown,
  mine: unknown,
  theirs: unknown,
  clash: (path: string[]) => void,
  path: string[] = [],
): unknown {
  if (deepEqual(mine, base) || deepEqual(mine, theirs)) return theirs;
  if (deepEqual(theirs, base)) return mine;
  if (path.join() === "position") return mine;
  if (isObject(mine) && isObject(theirs)) {
    const keys = [...new Set([...Object.keys(theirs), ...Object.keys(mine)])];
    const merged = keys.map((key) => [
      key,
      mergeValue(asObject(base)[key], mine[key], theirs[key], clash, [...path, key]),
    ]);
    return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
  }
  clash(path);
  return mine;
}

const byId = (graph: Graph) => new Map(graph.nodes.map((node) => [node.id, node]));
const byRoute = (graph: Graph) => new Map(graph.edges.map((edge) => [routeOf(edge), edge]));

/** Two people who each add an LLM both call it `llm`. These are two nodes, so mine gets another id. */
function apart(base: Graph, mine: Graph, theirs: Graph): Graph {
  const [old, others] = [idsOf(base), byId(theirs)];
  const twins = mine.nodes.filter(
    (node) => !old.has(node.id) && others.has(node.id) && !deepEqual(others.get(node.id), node),
  );
  return twins.reduce(
    (graph, { id }) => rename(graph, id, freeName(id, new Set([...idsOf(graph), ...others.keys(), ...old]))),
    mine,
  );
}

function mergeNodes(base: Graph, mine: Graph, theirs: Graph, clashes: string[]): GraphNode[] {
  const [old, own, others] = [byId(base), byId(mine), byId(theirs)];
  return [...new Set([...others.keys(), ...own.keys()])].flatMap((id) => {
    const [was, myNode, theirNode] = [old.get(id), own.get(id), others.get(id)];
    if (myNode && theirNode) {
      const clash = (path: string[]) =>
        clashes.push(`You both changed ${spelledOut(path[1] ?? path.join())} of “${labelOf(myNode)}”. Yours is kept.`);
      return [mergeValue(was, myNode, theirNode, clash) as GraphNode];
    }
    const node = myNode ?? theirNode;
    if (!node || (was && deepEqual(was.data, node.data))) return [];
    if (was) clashes.push(`One of you deleted “${labelOf(node)}” and the other changed it. It is kept.`);
    return [node];
  });
}

function mergeEdges(base: Graph, mine: Graph, theirs: Graph, ids: Set<string>, clashes: string[]): GraphEdge[] {
  const [old, own, others] = [byRoute(base), byRoute(mine), byRoute(theirs)];
  const [myIds, theirIds, taken] = [idsOf(mine), idsOf(theirs), new Set<string>()];
  return [...new Map([...own, ...others])].flatMap(([key, edge]) => {
    const ends = [edge.source, edge.target];
    // An edge that went only with its node comes back with it.
    const cut = (edges: typeof own, nodes: Set<string>) => !edges.has(key) && ends.every((id) => nodes.has(id));
    if (old.has(key) && (cut(own, myIds) || cut(others, theirIds))) return [];
    if (!ends.every((id) => ids.has(id))) {
      if (!old.has(key))
        clashes.push(`The new edge from “${edge.source}” to “${edge.target}” is dropped, as one of them was deleted.`);
      return [];
    }
    if (typeof edge.id !== "string") return [edge];
    const id = freeName(edge.id, taken);
    taken.add(id);
    return [{ ...edge, id }];
  });
}

export function merge(base: Draft, mine: Draft, theirs: Draft): Merged {
  const clashes: string[] = [];
  const own = apart(base.graph, mine.graph, theirs.graph);
  const nodes = mergeNodes(base.graph, own, theirs.graph, clashes);
  const edges = mergeEdges(base.graph, own, theirs.graph, new Set(nodes.map((node) => node.id)), clashes);
  const others = ({ graph: { strays, rest }, ...head }: Draft): JsonObject => ({ ...head, strays, rest });
  const clash = (path: string[]) => clashes.push(`You both changed the flow’s ${path.at(-1)}. Yours is kept.`);
  const { strays, rest, ...head } = mergeValue(others(base), others(mine), others(theirs), clash) as Draft & Graph;
  return { draft: { ...head, graph: { nodes, edges, strays, rest } }, clashes };
}
