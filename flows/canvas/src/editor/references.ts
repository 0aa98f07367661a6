/** This module keeps a graph's templates and expressions pointing at the same values when keys of state are renamed. */

import { deepEqual } from "fast-equals";
import { isObject } from "../api/json";
import type { JsonSchema } from "../api/types";
import { resolveSchema } from "../forms/control";
import { configOf, type Graph, type GraphNode } from "../graph/graph";
import { isStart, nodeTypeOf } from "../graph/nodeTypes";
import { Paths, resultKeys, roundEnd, roundKeys, writtenKeys } from "./stateKeys";
import { type Renaming, renameInExpression, renameInTemplate } from "./templateVariables";

const TEMPLATE_WIDGETS = ["text", "multiline", "expression", "number", "value", "values", "names", "model"];
const KEY_ALONE = /^[\p{L}\p{N}_ -]+$/u;

/** A Loop reads these options in each round, with that round's item and index. */
export const isRoundOption = (node: GraphNode, option: string) =>
  node.type === "Loop" && (option === "while" || option === "collect");

/** Lists the names that a node gives to one of its own options, where they hide keys of state. */
export function localNames(node: GraphNode, option: string): string[] {
  if (isRoundOption(node, option)) return [...roundKeys(node).values()];
  return node.type === "Map" && option === "input" ? ["item", "index"] : [];
}

const without = (names: Renaming, hidden: string[]) => new Map([...names].filter(([name]) => !hidden.includes(name)));

function inTemplates(value: unknown, names: Renaming): unknown {
  if (typeof value === "string") return renameInTemplate(value, names);
  if (Array.isArray(value)) return value.map((item) => inTemplates(item, names));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [renameInTemplate(key, names), inTemplates(item, names)]);
  return Object.fromEntries(entries);
}

/** Renames within whatever the schema says is a template. Code, names and a graph in place are none. */
function inOption(value: unknown, schema: JsonSchema, names: Renaming): unknown {
  const widget = schema["x-widget"] ?? "";
  if (widget === "expression" && typeof value === "string")
    return schema["x-key-alone"] && KEY_ALONE.test(value)
      ? (names.get(value) ?? value)
      : renameInExpression(value, names);
  if (TEMPLATE_WIDGETS.includes(widget) || schema.title === "Field") return inTemplates(value, names);
  const inner = (item: unknown, part: JsonSchema | boolean | undefined, given: Renaming) =>
    isObject(part) ? inOption(item, resolveSchema(part, schema.$defs), given) : item;
  if (Array.isArray(value)) return value.map((item) => inner(item, schema.items, names));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => {
    const hidden = widget === "paginate" && (key === "next" || key === "items") ? ["page"] : [];
    return [key, inner(item, schema.properties?.[key] ?? schema.additionalProperties, without(names, hidden))];
  });
  return Object.fromEntries(entries);
}

function rewriteOptions(node: GraphNode, namesFor: (option: string) => Renaming): GraphNode {
  const schema = nodeTypeOf(node)?.schema;
  if (!schema || isStart(node)) return node;
  const entries = Object.entries(configOf(node)).map(([option, value]) => {
    const [part, names] = [schema.properties?.[option], namesFor(option)];
    return [option, part && names.size ? inOption(value, resolveSchema(part, schema.$defs), names) : value];
  });
  const data = Object.fromEntries(entries);
  return deepEqual(data, configOf(node)) ? node : { ...node, data };
}

/** Rewrites the variables that a node reads, all at once. A node that reads none of them is returned as it is. */
export const rewriteReads = (node: GraphNode, names: Renaming) =>
  rewriteOptions(node, (option) => without(names, localNames(node, option)));

/** A move says that these nodes write their result under another key from now on. */
export type KeyMove = { writers: string[]; from: string; to: string };

/** Tells which places read the moved value. One that may be given another node's value under that key does not. */
function readersOf(graph: Graph, paths: Paths, { writers, from }: KeyMove): (place: string) => boolean {
  const others = graph.nodes.filter((node) => !writers.includes(node.id));
  const rivals = others.filter((node) => writtenKeys(node).includes(from)).map(({ id }) => id);
  const loops = graph.nodes.filter((node) => [...roundKeys(node).values()].includes(from));
  const contested = [paths.givenResult(rivals, from), ...loops.map(({ id }) => paths.givenRoundKey(id, from))];
  const [given, earlier] = [paths.givenResult(writers, from), paths.upstreamOf(writers)];
  // A node that is not connected yet can only mean the key's one writer. An earlier node means the execution's input.
  const isLoose = (place: string) => !rivals.length && !earlier.has(place);
  return (place) => (given.has(place) || isLoose(place)) && !contested.some((places) => places.has(place));
}

type Following = { from: string; to: string; reads: (node: GraphNode, option: string) => boolean };

const placeOf = (node: GraphNode, option: string) => (isRoundOption(node, option) ? roundEnd(node.id) : node.id);

const following = (from: string, to: string, isReader: (place: string) => boolean): Following => ({
  from,
  to,
  reads: (node, option) => isReader(placeOf(node, option)) && !localNames(node, option).includes(from),
});

function follow(graph: Graph, all: Following[]): Graph {
  const namesFor = (node: GraphNode, option: string) =>
    new Map(all.filter(({ reads }) => reads(node, option)).map(({ from, to }) => [from, to]));
  return { ...graph, nodes: graph.nodes.map((node) => rewriteOptions(node, (option) => namesFor(node, option))) };
}

/** Makes the nodes that read moved results read their new keys. The graph's writers still have their old ones. */
export function followMoves(graph: Graph, moves: KeyMove[]): Graph {
  const paths = new Paths(graph);
  return follow(
    graph,
    moves.map((move) => following(move.from, move.to, readersOf(graph, paths, move))),
  );
}

/** Makes references follow each key that a node's new settings rename. It does not apply the settings themselves. */
export function followSettings(graph: Graph, old: GraphNode, now: GraphNode): Graph {
  const changes = (keysOf: typeof resultKeys) =>
    [...keysOf(old)].map(([option, from]) => ({ from, to: keysOf(now).get(option) ?? from })).filter(isChange);
  const [results, rounds] = [changes(resultKeys), changes(roundKeys)];
  if (!results.length && !rounds.length) return graph;
  const paths = new Paths(graph);
  return follow(graph, [
    ...results.map(({ from, to }) => following(from, to, readersOf(graph, paths, { writers: [old.id], from, to }))),
    ...rounds.map(({ from, to }): Following => {
      const given = paths.givenRoundKey(old.id, from);
      const { reads } = following(from, to, (place) => given.has(place));
      return {
        from,
        to,
        reads: (node, option) => (node.id === old.id ? isRoundOption(node, option) : reads(node, option)),
      };
    }),
  ]);
}

const isChange = ({ from, to }: { from: string; to: string }) => from !== to;
