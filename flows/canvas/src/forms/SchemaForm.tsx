/** This module builds a form from a JSON Schema. Its components render each other, so they share one file. */

import { ArrowUp, Plus, X } from "lucide-react";
import { type ComponentType, lazy, type ReactNode, Suspense, useId } from "react";
import { asList, asObject, type JsonObject, withKey } from "../api/json";
import type { JsonSchema, Problem } from "../api/types";
import { uniqueName } from "../graph/graph";
import { Button, IconButton } from "../ui/Button";
import { humanize } from "../ui/format";
import { type ControlProps, resolveSchema } from "./control";
import { FormField } from "./FormField";
import { ModelPicker } from "./ModelPicker";
import { NamesInput } from "./NamesInput";
import { OutputSchema } from "./OutputSchema";
import { Pagination } from "./Pagination";
import { AgentPicker, ConnectionPicker, FlowPicker, RolePicker, ToolPicker } from "./pickers";
import { BooleanSelect, HandleInput, NameInput, NumberInput, Select, TextInput } from "./scalarInputs";
import { ToolsPicker } from "./ToolsPicker";
import { ListInput, ObjectInput, ValueInput } from "./valueInputs";
import { schemaWithin, withValuesRetyped } from "./valueSchemas";

const CodeEditor = lazy(() => import("./CodeEditor"));

const WIDGETS = new Map<string | undefined, ComponentType<ControlProps>>(
  Object.entries({
    text: TextInput,
    multiline: TextInput,
    expression: TextInput,
    number: NumberInput,
    value: ValueInput,
    values: ObjectInput,
    schema: OutputSchema,
    paginate: (props: ControlProps) => <Pagination {...props} Form={SchemaForm} />,
    code: CodeEditor,
    flow: FlowPicker,
    connection: ConnectionPicker,
    model: ModelPicker,
    role: RolePicker,
    names: NamesInput,
    tool: ToolPicker,
    tools: ToolsPicker,
    agent: AgentPicker,
  }),
);

/** Picks a control by the schema's widget, or else by its type. The fallback, `ValueInput`, can hold anything. */
function controlFor(schema: JsonSchema, value: unknown): ComponentType<ControlProps> {
  if (schema.enum) return Select;
  const widget = WIDGETS.get(schema["x-widget"]);
  // The agents' examples are only the built-in ones, and their picker also lists the tenant's own.
  if (schema.examples && schema.type === "string" && widget !== AgentPicker) return NameInput;
  if (widget) return widget;
  if (schema.type === "boolean") return BooleanSelect;
  if (schema.type === "string") return NameInput;
  if (schema.type === "number" || schema.type === "integer") return NumberInput;
  if (schema.type === "object") return schema.properties ? Group : ObjectInput;
  return schema.type === "array" && Array.isArray(value ?? []) ? List : ValueInput;
}

function Control(props: ControlProps) {
  const Chosen = controlFor(props.schema, props.value);
  return (
    <Suspense fallback={<div className="q-code" />}>
      <Chosen {...props} />
    </Suspense>
  );
}

export type FormProps = {
  schema: JsonSchema;
  value: JsonObject;
  onChange: (value: JsonObject, key: string) => void;
  keys?: string[];
  takenHandles?: unknown[];
  /** Each of these is shown at the field that it names. */
  problems?: Problem[];
  /** This draws the control, in place of the one that the schema would pick. */
  control?: (props: ControlProps) => ReactNode;
};

export function SchemaForm({
  schema,
  value,
  onChange,
  keys = Object.keys(schema.properties ?? {}),
  takenHandles,
  problems = [],
  control = (props) => <Control {...props} />,
}: FormProps) {
  const form = useId();
  const isField = schema.title === "Field";
  function change(key: string, next: unknown) {
    const changed = withKey(value, key, next);
    onChange(isField && key === "type" ? withValuesRetyped(changed) : changed, key);
  }
  return keys.map((key) => {
    const inner = resolveSchema(schema.properties?.[key] ?? {}, schema.$defs);
    const forType = inner["x-for-type"];
    if (forType && forType !== (value.type ?? "string") && value[key] === undefined) return null;
    const [id, label] = [form + key, humanize(key)];
    const props = {
      id,
      label,
      schema: isField ? { ...inner, ...schemaWithin(value, key) } : inner,
      value: value[key],
      onChange: (next: unknown) => change(key, next),
    };
    const note = schema.required?.includes(key) && !takenHandles ? "required" : undefined;
    return (
      <FormField
        key={key}
        id={id}
        label={label}
        help={inner.description}
        note={note}
        problems={problems.filter(({ field }) => field === key)}
      >
        {key === "handle" && takenHandles ? <HandleInput {...props} taken={takenHandles} /> : control(props)}
      </FormField>
    );
  });
}

function Group({ schema, value, onChange }: ControlProps) {
  const change = (next: JsonObject) => onChange(Object.keys(next).length ? next : undefined);
  return (
    <div className="q-group">
      <SchemaForm schema={schema} value={asObject(value)} onChange={change} />
    </div>
  );
}

function List(props: ControlProps) {
  const { schema, onChange } = props;
  const items = resolveSchema(schema.items ?? {}, schema.$defs);
  if (items.properties) return <Rows {...props} schema={{ ...items, "x-name-alone": schema["x-name-alone"] }} />;
  const change = (list: unknown) => onChange(schema.default === null && !asList(list).length ? undefined : list);
  return (
    <ListInput
      {...props}
      onChange={change}
      schema={{ items }}
      Item={items.type && items["x-widget"] !== "value" ? Control : undefined}
    />
  );
}

/** Edits a list of objects of one shape, such as cases or fields. `schema` describes one row. */
function Rows({ label, schema, value, onChange }: ControlProps) {
  const rows = asList(value);
  const keys = Object.keys(schema.properties ?? {});
  const main =
    keys.length <= 3 ? keys : keys.filter((key) => schema.required?.includes(key) || schema.properties?.[key]?.enum);
  const more = keys.filter((key) => !main.includes(key));
  const takenHandles = ["default", "error", ...rows.map((row) => asObject(row).handle)];
  const fresh = () =>
    keys.includes("handle") ? { handle: uniqueName(`case_${rows.length + 1}`, new Set(takenHandles.map(String))) } : {};
  const untyped = schema["x-name-alone"];
  /** A field keeps the type of a name alone only for as long as it has nothing but its name. */
  function stored(row: JsonObject) {
    if (!untyped || row.type !== untyped) return row;
    return row.name && Object.keys(row).length === 2 ? row.name : withKey(row, "type", undefined);
  }
  return (
    <div className="q-rows">
      {rows.map((row, index) => {
        // A field may be written as its name alone.
        const object = typeof row === "string" ? withKey({ [keys[0] ?? "name"]: row }, "type", untyped) : asObject(row);
        const form = {
          schema,
          takenHandles,
          value: object,
          onChange: (next: JsonObject) => onChange(rows.with(index, stored(next))),
        };
        const moveUp = () => onChange(rows.toSpliced(index - 1, 2, row, rows[index - 1]));
        return (
          <fieldset key={index} className="q-group q-row" aria-label={`${label} ${index + 1}`}>
            <div className="q-row-main" data-columns={more.length > 0}>
              <SchemaForm {...form} keys={main} />
            </div>
            {more.length > 0 && (
              <details>
                <summary>More</summary>
                <SchemaForm {...form} keys={more} />
              </details>
            )}
            <div className="q-row-tools">
              {index > 0 && <IconButton icon={ArrowUp} label="Move up" onClick={moveUp} />}
              <IconButton icon={X} label="Remove" onClick={() => onChange(rows.toSpliced(index, 1))} />
            </div>
          </fieldset>
        );
      })}
      <Button icon={Plus} variant="quiet" aria-label={`Add to ${label}`} onClick={() => onChange([...rows, fresh()])}>
        Add a {schema.title?.toLowerCase() ?? "row"}
      </Button>
    </div>
  );
}
