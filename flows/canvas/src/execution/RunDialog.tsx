import { api, urls } from "../api/client";
import { useGet } from "../api/hooks";
import { asList, asObject, type JsonObject } from "../api/json";
import type { Field, ModelChoices } from "../api/types";
import { FieldsForm } from "../forms/FieldsForm";
import { ModelNeeded } from "../forms/ModelPicker";
import { configOf, type Graph } from "../graph/graph";
import { isStart, usesDefaultModel } from "../graph/nodeTypes";
import { Dialog } from "../ui/Dialog";

type Props = { flow: { id: string; name: string }; graph: Graph; onClose: () => void };

function inputsOf(graph: Graph): Field[] {
  const start = graph.nodes.find(isStart);
  const fields = asList(start && configOf(start).inputs).map((field) =>
    typeof field === "string" ? { name: field } : asObject(field),
  );
  return fields.filter((field) => typeof field.name === "string") as Field[];
}

export function RunDialog({ flow, graph, onClose }: Props) {
  const { data: models } = useGet<ModelChoices>(graph.nodes.some(usesDefaultModel) ? "/models" : null);
  async function run(input: JsonObject) {
    const execution = await api.post(`/flows/${flow.id}/execute`, { input });
    location.assign(urls.execution(execution.id));
    onClose();
  }
  return (
    <Dialog title={`Run ${flow.name}`} onClose={onClose}>
      <ModelNeeded choices={models} />
      <FieldsForm fields={inputsOf(graph)} action="Run" onSubmit={run} />
    </Dialog>
  );
}
