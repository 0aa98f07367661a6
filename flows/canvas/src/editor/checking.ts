import { useEffect } from "react";
import { api } from "../api/client";
import type { Verdict } from "../api/types";
import type { Variable } from "../forms/control";
import { type Graph, labelOf, writeGraph } from "../graph/graph";
import { ERROR } from "../graph/kinds";
import { useEditor } from "./store";

const QUIET_MS = 250;
const ALWAYS = ["qadra.now", "qadra.user", "qadra.execution_id"];

/** Has the server check the draft whenever it rests. */
export function useChecking() {
  const graph = useEditor((state) => state.draft.graph);
  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(async () => {
      const verdict = await api.post("/flows/validate", { flow_data: writeGraph(graph) }).catch((error): Verdict => {
        const message = `the flow was not checked: ${error.message}`;
        return { problems: [{ node_id: null, severity: "warning", message }], writes: {} };
      });
      if (!wanted) return;
      // A node with a half-typed setting is left out of `writes`, and keeps the keys that it had.
      const writes = new Map([...useEditor.getState().writes, ...Object.entries(verdict.writes)]);
      useEditor.setState({ problems: verdict.problems, writes });
    }, QUIET_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [graph]);
}

/** What the nodes before this one write, nearest first. */
export function variablesAt(id: string, graph: Graph, writes: Map<string, string[]>): Variable[] {
  const labels = new Map(graph.nodes.map((node) => [node.id, labelOf(node)]));
  const entering = Map.groupBy(graph.edges, (edge) => edge.target);
  const found = new Map<string, string>();
  const reached = new Set([id]);
  for (const target of reached) {
    for (const { source, sourceHandle } of entering.get(target) ?? []) {
      const names = sourceHandle === ERROR ? ["error.message", "error.node_id"] : (writes.get(source) ?? []);
      for (const name of names) if (!found.has(name)) found.set(name, labels.get(source) ?? source);
      reached.add(source);
    }
  }
  return [
    ...[...found].map(([name, from]) => ({ name, from })),
    ...ALWAYS.map((name) => ({ name, from: "Always set" })),
  ];
}
