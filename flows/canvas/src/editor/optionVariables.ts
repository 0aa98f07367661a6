import type { Variable } from "../forms/control";
import { type Graph, type GraphNode, labelOf } from "../graph/graph";
import { isRoundOption, localNames } from "./references";
import { Paths, writtenKeys } from "./stateKeys";

/** Lists the variables that one option may read: those before the node, and those that only this option is given. */
export function variablesFor(node: GraphNode, option: string, graph: Graph, before: Variable[]): Variable[] {
  const body = isRoundOption(node, option) ? [...new Paths(graph).bodyOf(node.id)].reverse() : [];
  const results = body
    .flatMap((id) => graph.nodes.filter((each) => each.id === id))
    .flatMap((each) => writtenKeys(each).map((name) => ({ name, from: labelOf(each) })));
  const all = [...results, ...localNames(node, option).map((name) => ({ name, from: "Each item" })), ...before];
  if (all.length === before.length) return before;
  return all.filter(({ name }, index) => all.findIndex((each) => each.name === name) === index);
}
