/** This module merges two people's edits of one version, node by node and setting by setting. */

import { deepEqual } from "fast-equals";
import { asObject, isObject, type JsonObject } from "../api/json";
import { type Graph, type GraphEdge, type GraphNode, keyOf, labelOf, uniqueName } from "../graph/graph";
import { humanize } from "../ui/format";
import { idsOf, rename } from "./edits";
import type { Draft } from "./store";

export type MergeResult = { draft: Draft; overlaps: string[] };
type OnOverlap = (path: string[]) => void;

/** Merges one JSON value. Where both people changed it, mine wins and its path goes to `onOverlap`. */
function mergeValue(base: unknown, mine: unknown, theirs: unknown, onOverlap: OnOverlap, path: string[] = []): unknown {
  if (deepEqual(mine, base) || deepEqual(mine, theirs)) return theirs;
  if (deepEqual(theirs, base)) return mine;
  if (path.join() === "position") return mine;
  if (isObject(mine) && isObject(theirs)) {
    const keys = [...new Set([...Object.keys(theirs), ...Object.keys(mine)])];
    const merged = keys.map((key) => [
      key,
      mergeValue(asObject(base)[key], mine[key], theirs[key], onOverlap, [...path, key]),
    ]);
    return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
  }
  onOverlap(path);
  return mine;
}

const byId = (graph: Graph) => new Map(graph.nodes.map((node) => [node.id, node]));
const byKey = (graph: Graph) => new Map(graph.edges.map((edge) => [keyOf(edge), edge]));

/** Two people who each add an LLM both call it `llm`. These are two nodes, so mine gets another id. */
function separateNewNodes(base: Graph, mine: Graph, theirs: Graph): Graph {
  const [old, others] = [idsOf(base), byId(theirs)];
  const duplicates = mine.nodes.filter(
    (node) => !old.has(node.id) && others.has(node.id) && !deepEqual(others.get(node.id), node),
  );
  return duplicates.reduce(
    (graph, { id }) => rename(graph, id, uniqueName(id, new Set([...idsOf(graph), ...others.keys(), ...old]))),
    mine,
  );
}

function mergeNodes(base: Graph, mine: Graph, theirs: Graph, overlaps: string[]): GraphNode[] {
  const [old, own, others] = [byId(base), byId(mine), byId(theirs)];
  return [...new Set([...others.keys(), ...own.keys()])].flatMap((id) => {
    const [was, myNode, theirNode] = [old.get(id), own.get(id), others.get(id)];
    if (myNode && theirNode) {
      const onOverlap = (path: string[]) =>
        overlaps.push(`You both changed ${humanize(path[1] ?? path.join())} of “${labelOf(myNode)}”. Yours is kept.`);
      return [mergeValue(was, myNode, theirNode, onOverlap) as GraphNode];
    }
    const node = myNode ?? theirNode;
    if (!node || (was && deepEqual(was.data, node.data))) return [];
    if (was) overlaps.push(`One of you deleted “${labelOf(node)}” and the other changed it. It is kept.`);
    return [node];
  });
}

function mergeEdges(base: Graph, mine: Graph, theirs: Graph, ids: Set<string>, overlaps: string[]): GraphEdge[] {
  const [old, own, others] = [byKey(base), byKey(mine), byKey(theirs)];
  const [myIds, theirIds, taken] = [idsOf(mine), idsOf(theirs), new Set<string>()];
  return [...new Map([...own, ...others])].flatMap(([key, found]) => {
    const edge = mergeValue(old.get(key), own.get(key) ?? found, found, () => {}) as GraphEdge;
    const ends = [edge.source, edge.target];
    // An edge that was deleted only along with its node comes back if that node is kept.
    const cut = (edges: typeof own, nodes: Set<string>) => !edges.has(key) && ends.every((id) => nodes.has(id));
    if (old.has(key) && (cut(own, myIds) || cut(others, theirIds))) return [];
    if (!ends.every((id) => ids.has(id))) {
      if (!old.has(key))
        overlaps.push(`The new edge from “${edge.source}” to “${edge.target}” is dropped, as one of them was deleted.`);
      return [];
    }
    if (typeof edge.id !== "string") return [edge];
    const id = uniqueName(edge.id, taken);
    taken.add(id);
    return [{ ...edge, id }];
  });
}

export function merge(base: Draft, mine: Draft, theirs: Draft): MergeResult {
  const overlaps: string[] = [];
  const own = separateNewNodes(base.graph, mine.graph, theirs.graph);
  const nodes = mergeNodes(base.graph, own, theirs.graph, overlaps);
  const edges = mergeEdges(base.graph, own, theirs.graph, new Set(nodes.map((node) => node.id)), overlaps);
  const onOverlap = (path: string[]) => overlaps.push(`You both changed the flow’s ${path.at(-1)}. Yours is kept.`);
  const rest = ({ graph: { invalid, extra }, ...head }: Draft): JsonObject => ({ ...head, invalid, extra });
  const { invalid, extra, ...head } = mergeValue(rest(base), rest(mine), rest(theirs), onOverlap) as Draft & Graph;
  return { draft: { ...head, graph: { nodes, edges, invalid, extra } }, overlaps };
}
