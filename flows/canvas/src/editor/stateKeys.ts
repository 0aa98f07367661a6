/** This module says which keys of state a node sets, and which nodes are then given its values. */

import { asList, asObject, type JsonObject } from "../api/json";
import { configOf, type Graph, type GraphEdge, type GraphNode, handleOf } from "../graph/graph";
import { ERROR_HANDLE, nodeTypeOf } from "../graph/nodeTypes";

const BODY = "body";
const FIELD_LISTS = new Map<unknown, string>([
  ["Start", "inputs"],
  ["HumanInput", "fields"],
  ["Extract", "output_variables"],
]);

export const defaultKey = (id: string) => id.replaceAll("-", "_");

function named(config: JsonObject, defaults: Record<string, string | undefined>): Map<string, string> {
  const keys = Object.entries(defaults).map(([option, fallback]) => [option, config[option] || fallback]);
  return new Map(keys.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}

/** Returns the keys that hold a node's results, by the option that names each, such as `output_key`. */
export function resultKeys(node: GraphNode): Map<string, string> {
  const nodeType = nodeTypeOf(node);
  const others = Object.keys(nodeType?.initial_keys ?? {}).map((option) => [option, undefined]);
  const output_key = nodeType?.result ? defaultKey(node.id) : undefined;
  return named(configOf(node), { output_key, ...Object.fromEntries(others) });
}

/** Returns the keys that a Loop sets only while its rounds last, by the option that names each. */
export const roundKeys = (node: GraphNode) =>
  named(configOf(node), node.type === "Loop" ? { item_key: "item", index_key: "index" } : {});

/** Returns the keys that a node's author listed: a SetState's, or the names of fields. */
export function listedKeys(node: GraphNode): string[] {
  if (node.type === "SetState") return Object.keys(asObject(configOf(node).values));
  const fields = asList(configOf(node)[FIELD_LISTS.get(node.type) ?? ""]);
  return fields.map((field) => asObject(field).name ?? field).filter((name) => typeof name === "string");
}

/** Returns the keys that a node leaves in state. */
export const writtenKeys = (node: GraphNode) => [...resultKeys(node).values(), ...listedKeys(node)];

/** Collects whatever may be a key of state in the graph: its nodes' ids, and each word in their settings. */
export function wordsOf({ nodes }: Pick<Graph, "nodes">): Set<string> {
  const words = nodes.flatMap((node) => JSON.stringify(configOf(node)).match(/\p{ID_Continue}+/gu) ?? []);
  return new Set([...words, ...nodes.map((node) => defaultKey(node.id))]);
}

/** A place is where state is read: a node, by its id, or the end of a Loop's round, where it collects. */
export const roundEnd = (loop: string) => `${loop}\0round`;

function reach(first: string[], next: (place: string) => string[]): Set<string> {
  const reached = new Set(first);
  for (const place of reached) for (const each of next(place)) reached.add(each);
  return reached;
}

/** Follows values through a graph. A Loop's body leads to the end of its round, with or without an edge back. */
export class Paths {
  private readonly nodes: Map<string, GraphNode>;
  private readonly leaving = new Map<string, GraphEdge[]>();
  private readonly entering = new Map<string, string[]>();
  private readonly bodies: Map<string, Set<string>>;

  constructor({ nodes, edges }: Graph) {
    this.nodes = new Map(nodes.map((node) => [node.id, node]));
    for (const edge of edges) {
      this.leaving.set(edge.source, [...(this.leaving.get(edge.source) ?? []), edge]);
      this.entering.set(edge.target, [...(this.entering.get(edge.target) ?? []), edge.source]);
    }
    const loops = nodes.filter((node) => node.type === "Loop").map(({ id }) => id);
    const inside = (loop: string, id: string, only?: (handle: unknown) => boolean) =>
      this.targets(id, only).filter((target) => target !== loop);
    const body = (loop: string) =>
      reach(
        inside(loop, loop, (handle) => handle === BODY),
        (id) => inside(loop, id),
      );
    this.bodies = new Map(loops.map((loop) => [loop, body(loop)]));
  }

  bodyOf = (loop: string) => this.bodies.get(loop) ?? new Set<string>();

  /** Returns the places from which the execution can go on to one of these nodes, and the nodes themselves. */
  upstreamOf(ids: string[]): Set<string> {
    return reach(ids, (id) => this.entering.get(id) ?? []);
  }

  /** Returns the places that can be given what these nodes write under the key, before another node replaces it. */
  givenResult(writers: string[], key: string): Set<string> {
    const first = writers.flatMap((id) => this.after(id, (handle) => handle !== ERROR_HANDLE && handle !== BODY));
    return reach(first, (place) => {
      const loop = [...this.bodies.keys()].find((id) => roundEnd(id) === place);
      const node = this.nodes.get(loop ?? place);
      if (!node) return [];
      const [hides, replaces] = [[...roundKeys(node).values()].includes(key), writtenKeys(node).includes(key)];
      const passes = (handle: unknown) => (handle === BODY ? !hides : handle === ERROR_HANDLE || !replaces);
      const hasNoBody = this.bodies.get(place)?.size === 0;
      return [...this.after(node.id, passes), ...(hasNoBody ? [roundEnd(place)] : [])];
    });
  }

  /** Returns the places that are given a Loop's item or index. An inner Loop with the same key hides it from its body. */
  givenRoundKey(loop: string, key: string): Set<string> {
    const hides = (id: string) => [...roundKeys(this.nodes.get(id) as GraphNode).values()].includes(key);
    const first = this.targets(loop, (handle) => handle === BODY);
    const given = reach(first, (id) =>
      id === loop ? [] : this.targets(id, (handle) => handle !== BODY || !hides(id)),
    );
    given.delete(loop);
    return new Set([...given].flatMap((id) => [id, roundEnd(id)]));
  }

  private targets(id: string, only: (handle: unknown) => boolean = () => true): string[] {
    return (this.leaving.get(id) ?? []).filter((edge) => only(handleOf(edge))).map((edge) => edge.target);
  }

  private after(id: string, only: (handle: unknown) => boolean): string[] {
    const around = [...this.bodies].filter(([, body]) => body.has(id)).sort(([, a], [, b]) => a.size - b.size);
    const next = this.targets(id, only).map((to) => (around.some(([loop]) => loop === to) ? roundEnd(to) : to));
    const isLast = only(null) && !this.targets(id, (handle) => handle !== ERROR_HANDLE && handle !== BODY).length;
    return isLast && around[0] ? [...next, roundEnd(around[0][0])] : next;
  }
}
