/** These controls fill in what a tool or a flow takes. Each accepts a template in place of a value. */

import { useId, useState } from "react";
import { asList, asObject, asText, isObject, type JsonObject, withKey } from "../api/json";
import { Button } from "../ui/Button";
import { humanize } from "../ui/format";
import { type ControlProps, resolveSchema } from "./control";
import { FormField } from "./FormField";
import { NumberInput, TextInput } from "./scalarInputs";
import { ListInput, ObjectInput, ValueInput } from "./valueInputs";
import { schemaOfKey } from "./valueSchemas";

/** With more arguments than this, the optional ones that are not set are folded away. */
const MANY = 8;
const TYPED = "typed";

/** Picks from the schema's `enum`, or else takes a template. */
export function ChoiceInput(props: ControlProps) {
  const { id, label, schema, value, onChange } = props;
  const choices = asList(schema.enum).filter((choice) => choice !== null);
  const [wantsText, setWantsText] = useState(false);
  const index = choices.findIndex((choice) => JSON.stringify(choice) === JSON.stringify(value));
  const isTyped = wantsText || (value != null && index < 0);
  function pick(picked: string) {
    setWantsText(picked === TYPED);
    onChange(picked === TYPED || !picked ? undefined : choices[Number(picked)]);
  }
  function type(text: unknown) {
    setWantsText(true);
    onChange(text);
  }
  const nameOf = (choice: unknown) => (choice === true ? "Yes" : choice === false ? "No" : asText(choice));
  return (
    <>
      <select
        id={id}
        aria-label={label}
        value={isTyped ? TYPED : index < 0 ? "" : index}
        onChange={({ target }) => pick(target.value)}
      >
        <option value="">{schema.default == null ? "Not set" : `Not set (${nameOf(schema.default)})`}</option>
        {choices.map((choice, place) => (
          <option key={place} value={place}>
            {nameOf(choice)}
          </option>
        ))}
        <option value={TYPED}>A template…</option>
      </select>
      {isTyped && (
        <TextInput label={`${label} as a template`} schema={{ default: "{{ … }}" }} value={value} onChange={type} />
      )}
    </>
  );
}

function Argument(props: ControlProps) {
  const { schema, value } = props;
  const { type } = schema;
  if (type === "object" && schema.properties && isObject(value ?? {})) return <Folded {...props} />;
  if (type === "object" && isObject(value ?? {}))
    return <ObjectInput {...props} schema={{ ...schema, type: ["object", "string"], default: null }} />;
  if (type === "array" && Array.isArray(value ?? [])) return <ListArgument {...props} />;
  if (isObject(value) || Array.isArray(value)) return <ValueInput {...props} />;
  if (schema.enum) return <ChoiceInput {...props} />;
  if (type === "boolean") return <ChoiceInput {...props} schema={{ ...schema, enum: [true, false] }} />;
  if (type === "number" || type === "integer") return <NumberInput {...props} />;
  return type === "string" ? <TextInput {...props} schema={{ default: schema.default }} /> : <ValueInput {...props} />;
}

function ListArgument(props: ControlProps) {
  const { value, onChange } = props;
  return (
    <>
      <ListInput {...props} onChange={(items) => onChange(asList(items).length ? items : undefined)} />
      {!asList(value).length && <TemplateButton onChange={onChange} />}
    </>
  );
}

function TemplateButton({ onChange }: Pick<ControlProps, "onChange">) {
  return (
    <div className="q-rows">
      <Button variant="quiet" onClick={() => onChange("{{  }}")}>
        Use one template
      </Button>
    </div>
  );
}

/** An object's form is drawn only once it is opened, because a schema may refer to itself. */
function Folded(props: ControlProps) {
  const [isOpen, setOpen] = useState(props.value != null);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Its fields</summary>
      {isOpen && <ArgumentsForm {...props} />}
    </details>
  );
}

/** Edits an object with a field for each of the schema's properties. Keys that it does not have stay in view. */
export function ArgumentsForm({ id, label, schema, value, onChange }: ControlProps) {
  const form = useId();
  const given = asObject(value);
  const [keys, required] = [Object.keys(schema.properties ?? {}), asList(schema.required)];
  const [setAtFirst] = useState(() => Object.keys(given));
  if (typeof value === "string") return <TextInput {...{ id, label, value, onChange }} schema={{}} />;
  const entries = Object.entries(given);
  const [known, others] = [true, false].map((has) => entries.filter(([key]) => keys.includes(key) === has));
  const change = (next: JsonObject) => onChange(Object.keys(next).length ? next : undefined);
  function changeOthers(next: JsonObject) {
    // A key that is being typed must not replace the value of a field above.
    if (!known?.some(([key]) => Object.hasOwn(next, key))) change({ ...Object.fromEntries(known ?? []), ...next });
  }
  const fieldOf = (key: string) => {
    const inner = resolveSchema(schemaOfKey(schema, key), schema.$defs);
    const field = { id: form + key, label: humanize(key) };
    return (
      <FormField key={key} {...field} note={required.includes(key) ? "required" : undefined} help={inner.description}>
        <Argument
          {...field}
          schema={inner}
          value={Object.hasOwn(given, key) ? given[key] : undefined}
          onChange={(next) => change(withKey(given, key, next))}
        />
      </FormField>
    );
  };
  const ordered = keys.toSorted((a, b) => Number(required.includes(b)) - Number(required.includes(a)));
  const folded = keys.length > MANY ? keys.filter((key) => !required.includes(key) && !setAtFirst.includes(key)) : [];
  return (
    <fieldset id={id} className="q-group" aria-label={label}>
      {ordered.filter((key) => !folded.includes(key)).map(fieldOf)}
      {folded.length > 0 && (
        <details>
          <summary>{folded.length} more</summary>
          {folded.map(fieldOf)}
        </details>
      )}
      {!keys.length && <p className="q-hint">It takes none.</p>}
      <OtherKeys
        label={`Other ${label.toLowerCase()}`}
        schema={{}}
        isOffered={!!schema.additionalProperties}
        value={Object.fromEntries(others ?? [])}
        onChange={(next) => changeOthers(asObject(next))}
      />
      {!entries.length && keys.length > 0 && <TemplateButton onChange={onChange} />}
    </fieldset>
  );
}

/** Once shown, the rows stay, so that they do not vanish while a key is being retyped. */
function OtherKeys({ isOffered, ...props }: ControlProps & { isOffered: boolean }) {
  const id = useId();
  const [wasUsed, setUsed] = useState(false);
  if (!wasUsed && Object.keys(asObject(props.value)).length) setUsed(true);
  if (!isOffered && !wasUsed) return null;
  return (
    <FormField id={id} label={props.label} help={isOffered ? undefined : "It does not declare these."}>
      <ObjectInput {...props} />
    </FormField>
  );
}
