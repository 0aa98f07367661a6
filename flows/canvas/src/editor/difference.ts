/** This module says how one graph differs from another, as publishing and rolling back show it. */

import { deepEqual } from "fast-equals";
import { asObject, isObject, type JsonObject, withKey } from "../api/json";
import { configOf, type Graph, type GraphNode, isGraph, keyOf } from "../graph/graph";
import { freePosition, readAndLayOut } from "../graph/layout";
import { isNote, notesOf } from "../graph/notes";
import { flowOption } from "./inlineGraphs";

export type Change = "added" | "changed" | "removed";
/** `path` is an option's name, and then the keys within it. A graph in place has the `inside` that differs. */
export type ChangedOption = { path: string[]; before: unknown; after: unknown; inside?: Difference };
export type ChangedNote = { id: string; change: Change; before?: string; after?: string };
export type ChangedNode = { node: GraphNode; change: Change; options: ChangedOption[] };

export type Difference = {
  /** This is the later graph, with the nodes and edges that were removed put back, so that they can be drawn. */
  graph: Graph;
  nodes: Map<string, ChangedNode>;
  /** The edges are named by their keys. */
  edges: Map<string, Change>;
  notes: ChangedNote[];
  /** These are the graph's own keys, which the canvas does not know. */
  others: ChangedOption[];
};

export const isEmpty = ({ nodes, edges, notes, others }: Difference) =>
  !(nodes.size || edges.size || notes.length || others.length);

/** Compares two objects key by key. `flow` is the option that may hold a graph in place. */
function changedOptions(old: JsonObject, now: JsonObject, flow?: string, around: string[] = []): ChangedOption[] {
  const [was, is] = [new Map(Object.entries(old)), new Map(Object.entries(now))];
  return [...new Set([...is.keys(), ...was.keys()])].flatMap((key) => {
    const [path, before, after] = [[...around, key], was.get(key), is.get(key)];
    if (deepEqual(before, after)) return [];
    if (key === flow && isGraph(after ?? before) && (before == null || isGraph(before))) {
      const inside = differenceOf(readAndLayOut(asObject(before)), readAndLayOut(asObject(after)));
      return isEmpty(inside) ? [] : [{ path, before, after, inside }];
    }
    // A graph in place may be a whole flow file.
    if (isObject(before) && isObject(after))
      return changedOptions(before, after, key === flow ? "flow_data" : undefined, path);
    return [{ path, before, after }];
  });
}

function changedNotes(old: Graph, now: Graph): ChangedNote[] {
  const textsOf = (graph: Graph) => new Map(notesOf(graph).map(({ id, text }) => [id, text]));
  const [was, is] = [textsOf(old), textsOf(now)];
  return [...new Set([...is.keys(), ...was.keys()])]
    .filter((id) => was.get(id) !== is.get(id))
    .map((id) => {
      const change = !was.has(id) ? "added" : is.has(id) ? "changed" : "removed";
      return { id, change, before: was.get(id), after: is.get(id) };
    });
}

function unknownKeysOf({ extra }: Graph): JsonObject {
  const undrawn = Array.isArray(extra.notes) ? extra.notes.filter((note) => !isNote(note)) : extra.notes;
  return withKey(extra, "notes", deepEqual(undrawn, []) ? undefined : undrawn);
}

function changeOf(before: GraphNode | undefined, after: GraphNode | undefined): ChangedNode[] {
  const options = changedOptions(
    before ? configOf(before) : {},
    after ? configOf(after) : {},
    after && flowOption(after),
  );
  if (!after) return before ? [{ node: before, change: "removed", options }] : [];
  if (!before) return [{ node: after, change: "added", options }];
  if (before.type !== after.type) options.unshift({ path: ["type"], before: before.type, after: after.type });
  return options.length ? [{ node: after, change: "changed", options }] : [];
}

/** A node or a note that was only moved does not count as changed. */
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
    notes: changedNotes(before, after),
    others: changedOptions(unknownKeysOf(before), unknownKeysOf(after)),
  };
}

/** Splits a text into the words that it begins with as the other does, the rest, and those that both end with. */
export function splitAtChange(text: string, other: string): [string, string, string] {
  const wordsIn = (whole: string): string[] => whole.match(/[\p{L}\p{N}_]+|./gsu) ?? [];
  const [own, theirs] = [wordsIn(text), wordsIn(other)];
  const shortest = Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shortest && own[head] === theirs[head]) head++;
  while (head + tail < shortest && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const end = own.length - tail;
  return [own.slice(0, head).join(""), own.slice(head, end).join(""), own.slice(end).join("")];
}
