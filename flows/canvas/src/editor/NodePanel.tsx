import { Copy, Trash2 } from "lucide-react";
import { useMemo } from "react";
import { useShallow } from "zustand/react/shallow";
import { asObject, isObject, type JsonObject } from "../api/json";
import { VariablesContext } from "../forms/control";
import { Help } from "../forms/FormField";
import { SchemaForm } from "../forms/SchemaForm";
import { JsonInput } from "../forms/scalarInputs";
import { configOf, type GraphNode } from "../graph/graph";
import { NodeHeading } from "../graph/NodeHeading";
import { isStart, nodeTypeOf } from "../graph/nodeTypes";
import { Alert } from "../ui/Alert";
import { IconButton } from "../ui/Button";
import { configure, remove } from "./edits";
import { OutgoingEdges } from "./OutgoingEdges";
import { duplicateSelected } from "./shortcuts";
import { editGraph, inspect, select, useEditor } from "./store";
import { TryNode } from "./trial/TryNode";
import { variablesAt } from "./validation";

const ON_FAILURE = ["retry", "timeout_seconds"];

export function NodePanel({ node }: { node: GraphNode }) {
  const [graph, writes, problems, readOnly] = useEditor(
    useShallow((state) => [state.draft.graph, state.writes, state.problems, state.readOnly] as const),
  );
  const variables = useMemo(() => variablesAt(node.id, graph, writes), [node.id, graph, writes]);
  const nodeType = nodeTypeOf(node);
  const onChange = (data: JsonObject, key = "") =>
    editGraph((now) => configure(now, node.id, data), `${node.id} ${key}`);
  const form = { schema: nodeType?.schema ?? {}, value: configOf(node), onChange };
  const keys = Object.keys(form.schema.properties ?? {});
  const first = ["label", ...(form.schema.required ?? [])];
  const own = [...new Set([...first, ...keys.filter((key) => !ON_FAILURE.includes(key) && key !== "output_key")])];
  const ownItem = node.type === "Map" ? ["item", "index"].map((name) => ({ name, from: "Each item" })) : [];
  const inputVariables = [...ownItem, ...variables.filter(({ name }) => !ownItem.some((each) => each.name === name))];
  const fields = [...own, "output_key"].filter((key) => keys.includes(key));
  const deleteNode = () => editGraph((now) => remove(now, [node.id]));
  function duplicate() {
    select([node.id]);
    duplicateSelected();
  }
  return (
    <aside className="q-panel nokey" aria-label="Node">
      <NodeHeading node={node} onClose={() => inspect()}>
        {!readOnly && !isStart(node) && (
          <IconButton icon={Copy} label="Duplicate the node" keys="Ctrl+D" onClick={duplicate} />
        )}
        {!readOnly && <IconButton icon={Trash2} label="Delete the node" keys="Delete" onClick={deleteNode} />}
      </NodeHeading>
      <div className="q-panel-body">
        <fieldset className="q-form" disabled={readOnly}>
          <VariablesContext value={variables}>
            {nodeType && <Help text={`${nodeType.summary} ${nodeType.description}`} />}
            {fields.map((key) => (
              <VariablesContext key={key} value={key === "input" ? inputVariables : variables}>
                <SchemaForm {...form} keys={[key]} />
              </VariablesContext>
            ))}
            {nodeType?.result && (
              <Help
                text={`\`${form.value.output_key || node.id.replaceAll("-", "_")}\` will hold ${nodeType.result}.`}
              />
            )}
            <OutgoingEdges node={node} graph={graph} />
            {nodeType && (
              <details className="q-section">
                <summary>Retry and timeout</summary>
                <SchemaForm {...form} keys={ON_FAILURE} />
              </details>
            )}
            <details className="q-section" open={!nodeType}>
              <summary>As JSON</summary>
              <JsonInput
                label="The node’s JSON"
                schema={{}}
                value={form.value}
                accepts={isObject}
                onChange={(data) => onChange(asObject(data))}
              />
            </details>
          </VariablesContext>
        </fieldset>
      </div>
      {!readOnly && <TryNode node={node} />}
      <footer>
        {problems.map(
          ({ node_id, severity, message }, index) =>
            node_id === node.id && (
              <Alert key={index} tone={severity}>
                {message}
              </Alert>
            ),
        )}
      </footer>
    </aside>
  );
}
