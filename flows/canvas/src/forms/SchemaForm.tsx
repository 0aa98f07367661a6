/** A form from a JSON Schema. Objects, rows and controls hold each other, so they share this file. */

import { ArrowUp, Plus, X } from "lucide-react";
import { type ComponentType, lazy, Suspense, useId } from "react";
import { asList, asObject, type JsonObject, withKey } from "../api/json";
import type { Schema } from "../api/types";
import { Button, IconButton } from "../ui/Button";
import { freeName, spelledOut } from "../ui/words";
import { type ControlProps, resolved } from "./control";
import { Labelled } from "./Labelled";
import { OutputSchema } from "./OutputSchema";
import { AgentPicker, ConnectionPicker, FlowPicker, RolePicker, ToolPicker } from "./pickers";
import { Choice, HandleName, Name, Numeric, Text, YesNo } from "./scalars";
import { Items, Pairs, Value } from "./values";

const CodeEditor = lazy(() => import("./CodeEditor"));

const WIDGETS = new Map<string | undefined, ComponentType<ControlProps>>(
  Object.entries({
    text: Text,
    multiline: Text,
    expression: Text,
    number: Numeric,
    value: Value,
    values: Pairs,
    schema: OutputSchema,
    code: CodeEditor,
    flow: FlowPicker,
    connection: ConnectionPicker,
    role: RolePicker,
    tool: ToolPicker,
    agent: AgentPicker,
  }),
);

/** A widget that the canvas does not know is chosen by the schema's type, and `Value` can hold anything. */
function controlFor(schema: Schema, value: unknown): ComponentType<ControlProps> {
  if (schema.enum) return Choice;
  if (schema.examples && schema.type === "string") return Name;
  const widget = WIDGETS.get(schema["x-widget"]);
  if (widget) return widget;
  if (schema.type === "boolean") return YesNo;
  if (schema.type === "string") return Name;
  if (schema.type === "number" || schema.type === "integer") return Numeric;
  if (schema.type === "object") return schema.properties ? Group : Pairs;
  return schema.type === "array" && Array.isArray(value ?? []) ? List : Value;
}

function Control(props: ControlProps) {
  const Chosen = controlFor(props.schema, props.value);
  return (
    <Suspense fallback={<div className="q-code" />}>
      <Chosen {...props} />
    </Suspense>
  );
}

type FormProps = {
  schema: Schema;
  value: JsonObject;
  onChange: (value: JsonObject, key: string) => void;
  keys?: string[];
  takenHandles?: unknown[];
};

export function SchemaForm({
  schema,
  value,
  onChange,
  keys = Object.keys(schema.properties ?? {}),
  takenHandles,
}: FormProps) {
  const form = useId();
  return keys.map((key) => {
    const inner = resolved(schema.properties?.[key] ?? {}, schema.$defs);
    const [id, label] = [form + key, spelledOut(key)];
    const props = {
      id,
      label,
      schema: inner,
      value: value[key],
      onChange: (next: unknown) => onChange(withKey(value, key, next), key),
    };
    const note = schema.required?.includes(key) && !takenHandles ? "required" : undefined;
    return (
      <Labelled key={key} id={id} label={label} help={inner.description} note={note}>
        {key === "handle" && takenHandles ? <HandleName {...props} taken={takenHandles} /> : <Control {...props} />}
      </Labelled>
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
  const items = resolved(schema.items ?? {}, schema.$defs);
  if (items.properties) return <Rows {...props} schema={items} />;
  const change = (list: unknown) => onChange(schema.default === null && !asList(list).length ? undefined : list);
  return <Items {...props} onChange={change} schema={{ items }} Item={items.type ? Control : undefined} />;
}

/** Objects of one shape, such as cases or fields. `schema` is that of a row. */
function Rows({ label, schema, value, onChange }: ControlProps) {
  const rows = asList(value);
  const keys = Object.keys(schema.properties ?? {});
  const main =
    keys.length <= 3 ? keys : keys.filter((key) => schema.required?.includes(key) || schema.properties?.[key]?.enum);
  const more = keys.filter((key) => !main.includes(key));
  const takenHandles = ["default", "error", ...rows.map((row) => asObject(row).handle)];
  const fresh = () =>
    keys.includes("handle") ? { handle: freeName(`case_${rows.length + 1}`, new Set(takenHandles.map(String))) } : {};
  return (
    <div className="q-rows">
      {rows.map((row, index) => {
        // A field may be written as its name alone.
        const object = typeof row === "string" ? { [keys[0] ?? "name"]: row } : asObject(row);
        const form = {
          schema,
          takenHandles,
          value: object,
          onChange: (next: JsonObject) => onChange(rows.with(index, next)),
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
      <Button icon={Plus} look="quiet" aria-label={`Add to ${label}`} onClick={() => onChange([...rows, fresh()])}>
        Add a {schema.title?.toLowerCase() ?? "row"}
      </Button>
    </div>
  );
}
