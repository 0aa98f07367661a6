import { api, urls } from "../api/client";
import { useGet } from "../api/hooks";
import type { JsonObject } from "../api/json";
import type { ModelChoices } from "../api/types";
import { FieldsForm } from "../forms/FieldsForm";
import { parseFields } from "../forms/fields";
import { ModelNeeded } from "../forms/ModelPicker";
import { configOf, type Graph } from "../graph/graph";
import { isStart, usesDefaultModel } from "../graph/nodeTypes";
import { Dialog } from "../ui/Dialog";
import { navigate } from "../ui/navigate";

type Props = { flow: { id: string; name: string }; graph: Graph; draft?: boolean; onClose: () => void };

function inputsOf(graph: Graph) {
  const start = graph.nodes.find(isStart);
  return parseFields(start && configOf(start).inputs);
}

export function RunDialog({ flow, graph, draft = false, onClose }: Props) {
  const { data: models } = useGet<ModelChoices>(graph.nodes.some(usesDefaultModel) ? "/models" : null);
  async function run(input: JsonObject) {
    const execution = await api.post(`/flows/${flow.id}/execute`, { input, draft });
    await navigate(urls.execution(execution.id));
    onClose();
  }
  return (
    <Dialog title={`Run ${draft ? "the draft of " : ""}${flow.name}`} onClose={onClose}>
      <ModelNeeded choices={models} />
      <FieldsForm fields={inputsOf(graph)} onSubmit={run} />
    </Dialog>
  );
}
