/** These controls edit an option whose choices depend on another: on the node's tool, or on the flow that it runs. */

import { PencilRuler, SquareArrowOutUpRight } from "lucide-react";
import type { ComponentType } from "react";
import { useGet } from "../api/hooks";
import { asList, asObject, isObject } from "../api/json";
import type { BriefFlow, Flow, JsonSchema, Tool } from "../api/types";
import { ArgumentsForm, ChoiceInput } from "../forms/ArgumentsForm";
import type { ControlProps } from "../forms/control";
import { parseFields } from "../forms/fields";
import { FLOWS, FlowPicker } from "../forms/pickers";
import { TextInput } from "../forms/scalarInputs";
import { useRows } from "../forms/useRows";
import { ObjectInput } from "../forms/valueInputs";
import { schemaOfFields } from "../forms/valueSchemas";
import { configOf, type GraphNode, readGraph } from "../graph/graph";
import { CARD, GAP } from "../graph/layout";
import { isStart } from "../graph/nodeTypes";
import { Button } from "../ui/Button";
import { pluralize } from "../ui/format";
import { flowOption, unwrapped } from "./inlineGraphs";
import { localNames } from "./references";
import { openGraph, useEditor } from "./store";

type Props = ControlProps & { node: GraphNode };

/** Nothing can be typed until the form is known, because the control that took it would be replaced. */
const LOADING = <p className="q-hint">Loading…</p>;

function useTool(node: GraphNode) {
  const tools = useRows<Tool>("/tools");
  return { isLoading: !tools, tool: tools?.find(({ name }) => name === configOf(node).tool) };
}

function ToolTarget({ node, ...props }: Props) {
  const { isLoading, tool } = useTool(node);
  if (isLoading) return LOADING;
  if (!tool) return <TextInput {...props} />;
  if (!tool.targets && props.value == null) return <p className="q-hint">This tool takes none.</p>;
  return (
    <>
      <ChoiceInput key={tool.name} {...props} schema={{ enum: tool.targets ?? [] }} />
      {tool.targets?.length === 0 && <p className="q-hint">The policy allows this tool no target yet.</p>}
    </>
  );
}

function ToolArguments({ node, ...props }: Props) {
  const { isLoading, tool } = useTool(node);
  if (isLoading) return LOADING;
  const schema = tool?.arguments as JsonSchema | undefined;
  return schema?.properties ? (
    <ArgumentsForm key={tool?.name} {...props} schema={schema} />
  ) : (
    <ObjectInput {...props} />
  );
}

function ChildInputs({ node, ...props }: Props) {
  const flow = configOf(node)[flowOption(node) ?? ""];
  const flows = useRows<BriefFlow>(FLOWS);
  const listed = flows?.find(({ name }) => name === flow);
  const child = useGet<Flow>(listed ? `/flows/${listed.id}` : null);
  if ((!flows && typeof flow === "string") || (listed && child.stale)) return LOADING;
  const saved = listed && child.data;
  const start = readGraph(unwrapped(asObject(saved?.flow_data ?? flow))).nodes.find(isStart);
  const fields = parseFields(start && configOf(start).inputs);
  if (!fields.length) return <ObjectInput {...props} />;
  // A Map with no input gives its item and index. They are written out, or filling in another input would drop them.
  const given = localNames(node, "input").filter((name) => fields.some((field) => field.name === name));
  const value = props.value ?? Object.fromEntries(given.map((name) => [name, `{{ ${name} }}`]));
  const onChange = (next: unknown) => props.onChange(next ?? (given.length ? {} : undefined));
  return <ArgumentsForm key={saved?.name} {...props} {...{ value, onChange }} schema={schemaOfFields(fields)} />;
}

export const openGraphOf = (id: string) => openGraph([...useEditor.getState().path, id]);

const NEW_GRAPH = {
  nodes: [
    { id: "start", type: "Start", data: {}, position: { x: 0, y: 0 } },
    { id: "end", type: "End", data: {}, position: { x: CARD.width + GAP.x, y: 0 } },
  ],
  edges: [{ id: "start-end", source: "start", target: "end" }],
};

function InnerFlow({ node, ...props }: Props) {
  const { id, value, onChange } = props;
  function draw() {
    onChange(NEW_GRAPH);
    openGraphOf(node.id);
  }
  return (
    <div className="q-rows">
      {isObject(value) ? (
        <>
          <p className="q-hint">A graph in place, with {pluralize(asList(unwrapped(value).nodes).length, "node")}.</p>
          <div className="row">
            <Button
              id={id}
              aria-label="Open the graph"
              icon={SquareArrowOutUpRight}
              onClick={() => openGraphOf(node.id)}
            >
              Open the graph
            </Button>
            <Button variant="quiet" onClick={() => onChange(undefined)}>
              Remove it
            </Button>
          </div>
        </>
      ) : (
        <>
          <FlowPicker {...props} />
          <Button icon={PencilRuler} variant="quiet" onClick={draw}>
            Draw a graph in place
          </Button>
        </>
      )}
    </div>
  );
}

/** Returns the control for an option of this node, if its schema alone does not say enough. */
export function controlOf(node: GraphNode, option: string): ComponentType<Props> | undefined {
  if (node.type === "Tool")
    return option === "target" ? ToolTarget : option === "arguments" ? ToolArguments : undefined;
  const inner = flowOption(node);
  return option === inner ? InnerFlow : inner && option === "input" ? ChildInputs : undefined;
}
