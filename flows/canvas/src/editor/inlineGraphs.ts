/** A graph in place is an option of a SubFlow or a Map. A path is the ids of the nodes around one, the outermost first. */

import { isObject, type JsonObject } from "../api/json";
import { configOf, type Graph, type GraphNode, writeGraph } from "../graph/graph";
import { readAndLayOut } from "../graph/layout";
import { nodeTypeOf } from "../graph/nodeTypes";

/** Each stored graph is read once, so that its nodes keep their identity and are not rendered again. */
const graphs = new WeakMap<JsonObject, Graph>();

/** Returns the name of the option that holds the flow that a node runs, if it runs one. */
export const flowOption = (node: GraphNode) =>
  Object.entries(nodeTypeOf(node)?.schema.properties ?? {}).find(([, part]) => part["x-widget"] === "flow")?.[0];

/** A graph in place may be a whole flow file, which has it under `flow_data`. */
export const unwrapped = (flow: JsonObject) => (isObject(flow.flow_data) ? flow.flow_data : flow);

function innerOf(graph: Graph, id: string) {
  const node = graph.nodes.find((each) => each.id === id);
  const option = node && flowOption(node);
  const flow = node && option && configOf(node)[option];
  if (!node || !option || !isObject(flow)) return undefined;
  const inner = graphs.get(flow) ?? readAndLayOut(unwrapped(flow));
  graphs.set(flow, inner);
  return { node, option, flow, inner };
}

/** Returns the graph at the path. Where an undo or a merge has taken it away, the path is cut short. */
export function graphAt(graph: Graph, [id, ...rest]: string[]): { path: string[]; shown: Graph } {
  const found = id === undefined ? undefined : innerOf(graph, id);
  if (!found) return { path: [], shown: graph };
  const { path, shown } = graphAt(found.inner, rest);
  return { path: [found.node.id, ...path], shown };
}

/** Applies an edit to the graph at the path, and returns the outermost graph. */
export function editAt(graph: Graph, [id, ...rest]: string[], edit: (graph: Graph) => Graph): Graph {
  if (id === undefined) return edit(graph);
  const found = innerOf(graph, id);
  if (!found) return graph;
  const { node, option, flow, inner } = found;
  const edited = editAt(inner, rest, edit);
  if (edited === inner) return graph;
  const stored = unwrapped(flow) === flow ? writeGraph(edited) : { ...flow, flow_data: writeGraph(edited) };
  graphs.set(stored, edited);
  const changed = { ...node, data: { ...configOf(node), [option]: stored } };
  return { ...graph, nodes: graph.nodes.map((each) => (each === node ? changed : each)) };
}
