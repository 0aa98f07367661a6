import { deepEqual } from "fast-equals";
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { asObject, asText } from "../api/json";
import { Button, IconButton } from "../ui/Button";
import { type ControlProps, useBuffer } from "./control";
import { JsonInput, Select } from "./scalarInputs";

type Row = { name: string; type: unknown };

const TYPES = { enum: ["string", "number", "integer", "boolean", "array", "object"], default: "string" };

const rowsOf = (schema: unknown): Row[] =>
  Object.entries(asObject(asObject(schema).properties)).map(([name, inner]) => ({ name, type: asObject(inner).type }));

function schemaOf(rows: Row[]) {
  const properties = Object.fromEntries(rows.filter((row) => row.name).map(({ name, type }) => [name, { type }]));
  const required = Object.keys(properties);
  return required.length ? { type: "object", properties, required } : undefined;
}

/** Edits a JSON Schema as rows while it describes a flat object, and as text when it says more. */
export function OutputSchema(props: ControlProps) {
  const { label, value, onChange } = props;
  const [asJson, setAsJson] = useState(false);
  const [rows, change] = useBuffer(value, rowsOf, onChange);
  if (asJson || !deepEqual(schemaOf(rowsOf(value)), value ?? undefined)) return <JsonInput {...props} />;
  const set = (next: Row[]) => change(next, schemaOf(next));
  return (
    <div className="q-rows">
      {rows.map((row, index) => (
        <div key={index} className="q-pair">
          <input
            aria-label={`${label} key ${index + 1}`}
            placeholder="key"
            value={row.name}
            onChange={({ target }) => set(rows.with(index, { ...row, name: target.value }))}
          />
          <Select
            label={`${label} type ${index + 1}`}
            schema={TYPES}
            value={row.type}
            onChange={(type) => set(rows.with(index, { ...row, type: asText(type) }))}
          />
          <IconButton
            icon={X}
            label={`Remove ${row.name || "this key"}`}
            onClick={() => set(rows.toSpliced(index, 1))}
          />
        </div>
      ))}
      <div className="row">
        <Button
          icon={Plus}
          variant="quiet"
          aria-label={`Add to ${label}`}
          onClick={() => set([...rows, { name: "", type: "string" }])}
        >
          Add a key
        </Button>
        <Button variant="quiet" onClick={() => setAsJson(true)}>
          Write JSON Schema
        </Button>
      </div>
    </div>
  );
}
