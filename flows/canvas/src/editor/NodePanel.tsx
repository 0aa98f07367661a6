import { Copy, SquareArrowOutUpRight, Trash2 } from "lucide-react";
import { useEffect, useMemo, useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import { asObject, isObject, type JsonObject } from "../api/json";
import { type ControlProps, VariablesContext } from "../forms/control";
import { Help } from "../forms/FormField";
import { SchemaForm } from "../forms/SchemaForm";
import { JsonInput } from "../forms/scalarInputs";
import { configOf, type GraphNode } from "../graph/graph";
import { NodeHeading } from "../graph/NodeHeading";
import { isStart, nodeTypeOf } from "../graph/nodeTypes";
import { Alert } from "../ui/Alert";
import { IconButton } from "../ui/Button";
import { configure, isKeyOption, type KeyTyping, remove, typeKey } from "./edits";
import { flowOption } from "./inlineGraphs";
import { OutgoingEdges } from "./OutgoingEdges";
import { controlOf, openGraphOf } from "./optionControls";
import { variablesFor, variablesGiven } from "./optionVariables";
import { duplicateSelected } from "./shortcuts";
import { useChecked, useProblemsOf } from "./shownChecks";
import { resultKeys } from "./stateKeys";
import { editGraph, inspect, select, useEditor } from "./store";
import { TryNode } from "./trial/TryNode";
import { variablesAt } from "./validation";

const ON_FAILURE = ["retry", "timeout_seconds"];
const CONTROLS = "input, textarea, select";

/** Gives a node that was just added the focus, in its first option. Where that has no box to type in, its label has. */
function useFocusIfNew(id: string) {
  const form = useRef<HTMLFieldSetElement>(null);
  useEffect(() => {
    if (useEditor.getState().added !== id) return;
    useEditor.setState({ added: undefined });
    const [label, first] = form.current?.querySelectorAll(":scope > .q-field") ?? [];
    (first?.querySelector<HTMLElement>(CONTROLS) ?? label?.querySelector<HTMLElement>(CONTROLS))?.focus();
  }, [id]);
  return form;
}

export function NodePanel({ node }: { node: GraphNode }) {
  const [graph, readOnly] = useEditor(useShallow((state) => [state.shown, state.readOnly] as const));
  const [writes, problems] = [useChecked((checked) => checked.writes), useProblemsOf(node.id)];
  const variables = useMemo(() => {
    const { draft, path } = useEditor.getState();
    return [...variablesGiven(draft.graph, path), ...variablesAt(node.id, graph, writes)];
  }, [node.id, graph, writes]);
  const nodeType = nodeTypeOf(node);
  const fieldset = useFocusIfNew(node.id);
  const typing = useRef<KeyTyping>(undefined);
  function onChange(data: JsonObject, key = "") {
    editGraph((now) => {
      if (!isKeyOption(node, key)) return configure(now, node.id, data);
      typing.current = typeKey(now, node.id, key, data[key], typing.current);
      return typing.current.after;
    }, `${node.id} ${key}`);
  }
  const form = { schema: nodeType?.schema ?? {}, value: configOf(node), onChange, problems };
  const keys = Object.keys(form.schema.properties ?? {});
  const first = ["label", ...(form.schema.required ?? [])];
  const own = [...new Set([...first, ...keys.filter((key) => !ON_FAILURE.includes(key) && key !== "output_key")])];
  const fields = [...own, "output_key"].filter((key) => keys.includes(key));
  const deleteNode = () => editGraph((now) => remove(now, [node.id]));
  function duplicate() {
    select([node.id]);
    duplicateSelected();
  }
  function fieldOf(key: string) {
    const Control = controlOf(node, key);
    const control = Control && ((props: ControlProps) => <Control {...props} node={node} />);
    return (
      <VariablesContext key={key} value={variablesFor(node, key, graph, variables)}>
        <SchemaForm {...form} keys={[key]} control={control} />
      </VariablesContext>
    );
  }
  return (
    <aside className="q-panel nokey" aria-label="Node">
      <NodeHeading node={node} onClose={() => inspect()}>
        {readOnly && isObject(form.value[flowOption(node) ?? ""]) && (
          <IconButton icon={SquareArrowOutUpRight} label="Show the graph" onClick={() => openGraphOf(node.id)} />
        )}
        {!readOnly && !isStart(node) && (
          <IconButton icon={Copy} label="Duplicate the node" keys="Ctrl+D" onClick={duplicate} />
        )}
        {!readOnly && <IconButton icon={Trash2} label="Delete the node" keys="Delete" onClick={deleteNode} />}
      </NodeHeading>
      <div className="q-panel-body">
        <fieldset ref={fieldset} className="q-form" disabled={readOnly}>
          <VariablesContext value={variables}>
            {nodeType && <Help text={`${nodeType.summary} ${nodeType.description}`} />}
            {fields.map(fieldOf)}
            {nodeType?.result && (
              <Help text={`\`${resultKeys(node).get("output_key")}\` will hold ${nodeType.result}.`} />
            )}
            <OutgoingEdges node={node} graph={graph} />
            {nodeType && (
              <details
                className="q-section"
                ref={(section) => {
                  if (section && problems.some(({ field }) => ON_FAILURE.includes(field ?? ""))) section.open = true;
                }}
              >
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
          ({ field, severity, message }, index) =>
            !keys.includes(field ?? "") && (
              <Alert key={index} tone={severity}>
                {message}
              </Alert>
            ),
        )}
      </footer>
    </aside>
  );
}
