import { Copy, Trash2 } from "lucide-react";
import { useMemo } from "react";
import { useShallow } from "zustand/react/shallow";
import { asObject, isObject, type JsonObject } from "../api/json";
import { Variables } from "../forms/control";
import { Help } from "../forms/Labelled";
import { SchemaForm } from "../forms/SchemaForm";
import { JsonText } from "../forms/scalars";
import { configOf, type GraphNode } from "../graph/graph";
import { isStart, kindOf } from "../graph/kinds";
import { NodeHeading } from "../graph/NodeHeading";
import { IconButton } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { variablesAt } from "./checking";
import { configure, remove } from "./edits";
import { duplicateSelected } from "./shortcuts";
import { edit, inspect, select, useEditor } from "./store";
import { Ways } from "./Ways";

const ON_FAILURE = ["retry", "timeout_seconds"];

export function NodePanel({ node }: { node: GraphNode }) {
  const [graph, writes, problems, readOnly] = useEditor(
    useShallow((state) => [state.draft.graph, state.writes, state.problems, state.readOnly] as const),
  );
  const variables = useMemo(() => variablesAt(node.id, graph, writes), [node.id, graph, writes]);
  const kind = kindOf(node);
  const onChange = (data: JsonObject, key = "") => edit((now) => configure(now, node.id, data), `${node.id} ${key}`);
  const form = { schema: kind?.schema ?? {}, value: configOf(node), onChange };
  const keys = Object.keys(form.schema.properties ?? {});
  const first = ["label", ...(form.schema.required ?? [])];
  const own = [...new Set([...first, ...keys.filter((key) => !ON_FAILURE.includes(key) && key !== "output_key")])];
  const ownItem = node.type === "Map" ? ["item", "index"].map((name) => ({ name, from: "Each item" })) : [];
  const fields = [...own, "output_key"].filter((key) => keys.includes(key));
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
        {!readOnly && (
          <IconButton
            icon={Trash2}
            label="Delete the node"
            keys="Delete"
            onClick={() => edit((now) => remove(now, [node.id]))}
          />
        )}
      </NodeHeading>
      <div className="q-panel-body">
        <fieldset className="q-form" disabled={readOnly}>
          <Variables value={variables}>
            {kind && <Help text={`${kind.summary} ${kind.description}`} />}
            {fields.map((key) => (
              <Variables
                key={key}
                value={
                  key === "input"
                    ? [...ownItem, ...variables.filter(({ name }) => !ownItem.some((each) => each.name === name))]
                    : variables
                }
              >
                <SchemaForm {...form} keys={[key]} />
              </Variables>
            ))}
            {kind?.result && (
              <Help text={`\`${form.value.output_key || node.id.replaceAll("-", "_")}\` will hold ${kind.result}.`} />
            )}
            <Ways node={node} graph={graph} />
            {kind && (
              <details className="q-section">
                <summary>Retry and timeout</summary>
                <SchemaForm {...form} keys={ON_FAILURE} />
              </details>
            )}
            <details className="q-section" open={!kind}>
              <summary>As JSON</summary>
              <JsonText
                label="The node’s JSON"
                schema={{}}
                value={form.value}
                accepts={isObject}
                onChange={(data) => onChange(asObject(data))}
              />
            </details>
          </Variables>
        </fieldset>
      </div>
      <footer>
        {problems.map(
          ({ node_id, severity, message }, index) =>
            node_id === node.id && (
              <Notice key={index} tone={severity}>
                {message}
              </Notice>
            ),
        )}
      </footer>
    </aside>
  );
}
