/** These helpers write small graphs as their edges, such as `draw("start>check check:true>end")`. */

import type { JsonObject } from "../src/api/json";
import type { NodeType } from "../src/api/types";
import { type Graph, type GraphNode, handleOf, readGraph } from "../src/graph/graph";
import { nodeTypes } from "../src/graph/nodeTypes";

function register(type: string, traits: Partial<NodeType> = {}): NodeType {
  const texts = { category: "", summary: "", description: "", keywords: [], headline: [] };
  const plain = { handles: [null], handles_from: null, result: null, accepts_edges: true, schema: {} };
  const initial = { initial_options: { retry: { only_transient: true } }, initial_keys: {} };
  const nodeType = { type, ...texts, ...plain, ...initial, ...traits };
  nodeTypes.set(type, nodeType);
  return nodeType;
}

export const TYPES = {
  Start: register("Start", { accepts_edges: false }),
  SetState: register("SetState"),
  HumanInput: register("HumanInput", { handles: [null, "expired"] }),
  LLM: register("LLM", { result: "the reply" }),
  Map: register("Map", { initial_options: { count_paused: false }, initial_keys: { errors_key: "_errors" } }),
  SubFlow: register("SubFlow", { schema: { properties: { flow: { "x-widget": "flow" } } } }),
  Switch: register("Switch", { handles: ["default"], handles_from: "cases" }),
};

export const cases = (...handles: string[]) => ({ cases: handles.map((handle) => ({ handle })) });

/** A graph is frozen, so that any edit which mutates its argument throws. */
export function frozen<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) {
    Object.values(Object.freeze(value)).forEach(frozen);
  }
  return value;
}

/** Draws the paths in one row, 300 apart. Unless `given` says otherwise, `start` is a Start and the rest SetStates. */
export function draw(paths: string, given: Record<string, JsonObject> = {}): Graph {
  const [ids, edges] = [new Set<string>(), [] as JsonObject[]];
  for (const path of paths.split(" ")) {
    const stops = path.split(">").map((stop) => stop.split(":") as [string, string?]);
    for (const [index, [source, handle]] of stops.entries()) {
      const target = stops[index + 1]?.[0];
      ids.add(source);
      if (target) edges.push({ id: `e${edges.length}`, source, ...(handle && { sourceHandle: handle }), target });
    }
  }
  const nodes = [...ids].map((id, index) => {
    const type = id === "start" ? "Start" : "SetState";
    return { id, type, data: {}, position: { x: index * 300, y: 0 }, ...given[id] };
  });
  return frozen(readGraph({ nodes, edges }));
}

export const idsIn = (graph: Graph) => graph.nodes.map((node) => node.id);

/** Lists the edges as `draw` takes them, sorted. */
export const edgesIn = (graph: Graph) =>
  graph.edges.map((edge) => `${edge.source}${handleOf(edge) ? `:${handleOf(edge)}` : ""}>${edge.target}`).sort();

export function nodeIn(graph: Graph, id: string): GraphNode {
  const node = graph.nodes.find((each) => each.id === id);
  if (!node) throw new Error(`The graph has no node "${id}".`);
  return node;
}
