import { asObject } from "../api/json";
import type { Variable } from "../forms/control";
import { configOf, type Graph, type GraphNode, labelOf } from "../graph/graph";
import { graphAt } from "./inlineGraphs";
import { isRoundOption, localNames } from "./references";
import { Paths, writtenKeys } from "./stateKeys";

/** Lists what the node around a graph in place gives it, which its Start need not declare. */
export function variablesGiven(outermost: Graph, path: string[]): Variable[] {
  const around = graphAt(outermost, path.slice(0, -1)).shown.nodes.find(({ id }) => id === path.at(-1));
  if (!around) return [];
  const { input } = configOf(around);
  const names = input == null ? localNames(around, "input") : Object.keys(asObject(input));
  return names.map((name) => ({ name, from: labelOf(around) }));
}

/** Lists the variables that one option may read: those before the node, and those that only this option is given. */
export function variablesFor(node: GraphNode, option: string, graph: Graph, before: Variable[]): Variable[] {
  const body = isRoundOption(node, option) ? [...new Paths(graph).bodyOf(node.id)].reverse() : [];
  const results = body
    .flatMap((id) => graph.nodes.filter((each) => each.id === id))
    .flatMap((each) => writtenKeys(each).map((name) => ({ name, from: labelOf(each) })));
  const all = [...results, ...localNames(node, option).map((name) => ({ name, from: "Each item" })), ...before];
  const seen = new Set<string>();
  return all.filter(({ name }) => !seen.has(name) && seen.add(name));
}
