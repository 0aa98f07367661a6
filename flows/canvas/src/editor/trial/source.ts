/** A source says which state nodes are tried on. It is kept as one node's panel gives way to another's. */

import { useEffect, useState } from "react";
import { create } from "zustand";
import { api } from "../../api/client";
import type { JsonObject } from "../../api/json";
import type { BriefExecution, Page, TrialPreview } from "../../api/types";
import { useSample } from "../../forms/sample";
import { configOf, type GraphNode } from "../../graph/graph";
import { useEditor } from "../store";

const DEBOUNCE_MS = 250;
const MAX_TEMPLATES = 200;

/** `executionId` is undefined until someone chooses, which means the latest, and null for typed values alone. */
export const useSource = create<{ executionId?: string | null; values: JsonObject; isOpen: boolean }>(() => ({
  values: {},
  isOpen: false,
}));

export type Subject = { node: GraphNode; executionId: string | null; visit?: number; values: JsonObject };

export const requestOf = ({ node, executionId, visit, values }: Subject) => ({
  node: { id: node.id, type: String(node.type), data: configOf(node) },
  execution_id: executionId,
  visit,
  state: values,
});

async function listExecutions(filter: string) {
  const page = await api.get<Page<BriefExecution>>(`/flows/executions?${filter}&detail=brief`);
  return page.results.filter(({ withheld }) => !withheld);
}

/** Lists a flow's latest executions or, for a graph in place, the children that ran it in the very latest. */
async function executionsAt(flowId: string, path: string[]) {
  let found = await listExecutions(`flow=${flowId}`);
  for (const nodeId of path) {
    const [parent] = found;
    const children = parent ? await listExecutions(`parent=${parent.id}`) : [];
    found = children.filter(({ flow_name }) => flow_name === `${parent?.flow_name} / ${nodeId}`);
  }
  return found;
}

/** Returns the executions of the graph that is shown. If they cannot be read, typed values still serve. */
export function useExecutions(flowId: string) {
  const path = useEditor((state) => state.path);
  const [executions, setExecutions] = useState<BriefExecution[]>();
  useEffect(() => {
    executionsAt(flowId, path).then(setExecutions, () => setExecutions([]));
  }, [flowId, path]);
  return executions;
}

type Past = { key?: string; past?: TrialPreview["past"]; error?: Error };

/** Keeps the sample, and the values of the form's templates on it, in step with the node and the source. */
export function usePreview(flowId: string, { node, executionId, visit, values }: Subject) {
  const templates = useSample((sample) => sample.templates);
  const [loaded, setLoaded] = useState<Past>({});
  const key = `${executionId} ${visit}`;
  const { past, error } = loaded.key === key ? loaded : ({} as Past);

  useEffect(() => {
    if (!executionId && !Object.keys(values).length) return useSample.setState({ state: undefined });
    let isCurrent = true;
    const asked = [...templates].slice(0, MAX_TEMPLATES);
    const timer = setTimeout(async () => {
      const request = { ...requestOf({ node, executionId, visit, values }), templates: asked.map(([, each]) => each) };
      try {
        const preview = await api.post(`/flows/${flowId}/trials/preview`, { ...request, with_past: !past });
        if (!isCurrent) return;
        const known = past ?? preview.past;
        setLoaded({ key, past: known });
        useSample.setState({
          state: { ...known?.state, ...values, ...preview.item },
          rendered: new Map(asked.map(([id], index) => [id, preview.templates[index]])),
        });
      } catch (cause) {
        if (!isCurrent) return;
        setLoaded({ key, error: cause as Error });
        useSample.setState({ state: undefined });
      }
    }, DEBOUNCE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [flowId, node, executionId, visit, values, templates]);
  useEffect(() => () => useSample.setState({ state: undefined }), []);
  return { past, error };
}
