import { useEffect } from "react";
import { api } from "../api/client";
import type { Problem, Validation } from "../api/types";
import type { Variable } from "../forms/control";
import { type Graph, labelOf, writeGraph } from "../graph/graph";
import { ERROR_HANDLE } from "../graph/nodeTypes";
import { useEditor } from "./store";

const DEBOUNCE_MS = 250;
const BUILT_IN_VARIABLES = ["qadra.now", "qadra.user", "qadra.execution_id"];

export type Checked = { problems: Problem[]; writes: Map<string, string[]> };
type CheckedStore = { getState: () => Checked; setState: (checked: Checked) => void };

/** Asks the server to validate a graph after a pause, and stores what it finds. Returns a function that calls this off. */
export function checkSoon(graph: Graph, store: CheckedStore) {
  let isCurrent = true;
  const timer = setTimeout(async () => {
    const validation = await api
      .post("/flows/validate", { flow_data: writeGraph(graph) })
      .catch((error): Validation => {
        const message = `the flow was not checked: ${error.message}`;
        return { problems: [{ node_id: null, field: null, severity: "warning", message }], writes: {} };
      });
    if (!isCurrent) return;
    // A node with a half-typed setting is left out of `writes`, and keeps the keys that it had.
    const writes = new Map([...store.getState().writes, ...Object.entries(validation.writes)]);
    store.setState({ problems: validation.problems, writes });
  }, DEBOUNCE_MS);
  return () => {
    isCurrent = false;
    clearTimeout(timer);
  };
}

/** Validates the draft whenever the editing pauses. */
export function useValidation() {
  const graph = useEditor((state) => state.draft.graph);
  useEffect(() => checkSoon(graph, useEditor), [graph]);
}

const ERROR_VARIABLES = ["error.message", "error.node_id", "error.status", "error.body"];

/** Lists the variables that the nodes before this one write, the nearest first. */
export function variablesAt(id: string, graph: Graph, writes: Map<string, string[]>): Variable[] {
  const labels = new Map(graph.nodes.map((node) => [node.id, labelOf(node)]));
  const entering = Map.groupBy(graph.edges, (edge) => edge.target);
  const found = new Map<string, string>();
  const reached = new Set([id]);
  for (const target of reached) {
    for (const { source, sourceHandle } of entering.get(target) ?? []) {
      const names = sourceHandle === ERROR_HANDLE ? ERROR_VARIABLES : (writes.get(source) ?? []);
      for (const name of names) if (!found.has(name)) found.set(name, labels.get(source) ?? source);
      reached.add(source);
    }
  }
  return [
    ...[...found].map(([name, from]) => ({ name, from })),
    ...BUILT_IN_VARIABLES.map((name) => ({ name, from: "Always set" })),
  ];
}
