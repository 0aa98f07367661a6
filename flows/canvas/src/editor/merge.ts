/** This module merges two people's edits of one graph, node by node and setting by setting. */

import { deepEqual } from "fast-equals";
import { type Graph, type GraphEdge, type GraphNode, keyOf, labelOf, uniqueName, writeGraph } from "../graph/graph";
import { freePosition, readAndLayOut } from "../graph/layout";
import { humanize } from "../ui/format";
import { idsOf } from "./edits";
import { graphAt } from "./inlineGraphs";
import { alignNames, byId, type Side } from "./mergeNames";
import { mapSides, mergeValue, type Sides } from "./mergeValue";

export type MergeResult = { graph: Graph; overlaps: string[] };

const byKey = (graph: Graph) => new Map(graph.edges.map((edge) => [keyOf(edge), edge]));

/** Merges a part of a graph. `describe` names the place in it that a path leads to. */
function mergePart<T>(
  sides: Sides<T | undefined>,
  keep: Side,
  overlaps: string[],
  describe: (path: string[]) => string,
) {
  return mergeValue(sides, {
    onOverlap(path, values) {
      overlaps.push(`You both changed ${describe(path)}.`);
      return values[keep];
    },
    onGraph(graphs) {
      const inner = merge(mapSides(graphs, readAndLayOut), keep);
      overlaps.push(...inner.overlaps);
      return writeGraph(inner.graph);
    },
  }) as T;
}

function mergeNodes(sides: Sides<Graph>, keep: Side, overlaps: string[]): GraphNode[] {
  const nodes = mapSides(sides, byId);
  const theirNew = {
    ...sides.theirs,
    nodes: sides.theirs.nodes.filter(({ id }) => !nodes.mine.has(id) && !nodes.base.has(id)),
  };
  return [...new Set([...nodes.theirs.keys(), ...nodes.mine.keys()])].flatMap((id) => {
    const versions = mapSides(nodes, (side) => side.get(id));
    const { base, mine, theirs } = versions;
    if (mine && theirs) {
      const describe = (path: string[]) => `${humanize(path[1] ?? path.join())} of “${labelOf(mine)}”`;
      return [mergePart(versions, keep, overlaps, describe)];
    }
    const node = (mine ?? theirs) as GraphNode;
    if (!base) return [mine ? besideOthers(mine, theirNew) : node];
    if (deepEqual(base.data, node.data)) return [];
    overlaps.push(`${mine ? "They" : "You"} deleted “${labelOf(node)}”, and ${mine ? "you" : "they"} changed it.`);
    return versions[keep] ? [node] : [];
  });
}

/** Two people who add a node after the same one put them in the same place. */
function besideOthers(node: GraphNode, others: Graph): GraphNode {
  const position = freePosition(others, node.position);
  return position.y === Math.round(node.position.y) ? node : { ...node, position };
}

function mergeEdges({ base, mine, theirs }: Sides<Graph>, ids: Set<string>, overlaps: string[]): GraphEdge[] {
  const [old, own, others] = [byKey(base), byKey(mine), byKey(theirs)];
  const [myIds, theirIds, taken] = [idsOf(mine), idsOf(theirs), new Set<string>()];
  return [...new Map([...own, ...others])].flatMap(([key, found]) => {
    const edge = deepEqual(found, old.get(key)) ? (own.get(key) ?? found) : found;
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

/** Merges both people's changes to the base. Where they overlap, those of the side to `keep` are kept. */
export function merge(given: Sides<Graph>, keep: Side = "mine"): MergeResult {
  const overlaps: string[] = [];
  const { sides } = alignNames(given, keep, overlaps);
  const nodes = mergeNodes(sides, keep, overlaps);
  const edges = mergeEdges(sides, new Set(nodes.map((node) => node.id)), overlaps);
  const rests = mapSides(sides, ({ invalid, extra }) => ({ extra, badNodes: invalid.nodes, badEdges: invalid.edges }));
  const describe = (path: string[]) => `the flow’s ${path[0] === "extra" ? path[1] : "items that cannot be drawn"}`;
  const { extra, badNodes, badEdges } = mergePart(rests, keep, overlaps, describe);
  const graph = { nodes, edges, invalid: { nodes: badNodes, edges: badEdges }, extra };
  return { graph, overlaps: [...new Set(overlaps)] };
}

/** Returns the ids that lead to one of my nodes after the merge, which renames those whose id one of theirs has too. */
export function pathAfterMerge(given: Sides<Graph>, [id, ...rest]: string[]): string[] {
  if (id === undefined) return [];
  const { sides, renamed } = alignNames(given, "mine", []);
  const now = renamed.get(id) ?? id;
  const inner = mapSides(sides, (graph) => graphAt(graph, [now]));
  if (!Object.values(inner).every(({ path }) => path.length)) return [now, ...rest];
  const graphs = mapSides(inner, ({ shown }) => shown);
  return [now, ...pathAfterMerge(graphs, rest)];
}
