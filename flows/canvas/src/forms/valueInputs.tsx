/** These inputs edit any JSON value as rows, so that nobody has to type brackets. */

import { Plus, X } from "lucide-react";
import { type ComponentType, useContext } from "react";
import { asList, asObject, asText, isNumber, isObject, parseOrText } from "../api/json";
import { Button, IconButton } from "../ui/Button";
import { type ControlProps, resolveSchema, useBuffer, VariablesContext } from "./control";
import { TextInput } from "./scalarInputs";
import { TemplateInput } from "./TemplateInput";
import { parseAsTyped, parseIfExact, readerFor, schemaOfKey } from "./valueSchemas";

const BLANKS = { Text: "", Number: 0, "Yes/no": true, List: [], Object: {}, Null: null };
type ValueType = keyof typeof BLANKS;

function typeOf(value: unknown): ValueType {
  if (value === null) return "Null";
  if (typeof value === "boolean") return "Yes/no";
  return isNumber(value) ? "Number" : Array.isArray(value) ? "List" : isObject(value) ? "Object" : "Text";
}

/** `picked` reads the text as the type that was picked from the menu. */
type Typed = { text: string; picked?: (text: string) => unknown };

type ValueInputProps = ControlProps & { blank?: string; guess?: (text: string) => unknown };

/** Edits one JSON value. Until a type is picked, the schema says what the text means, or else `guess` does. */
export function ValueInput({ label, schema, value, onChange, id, blank, ...rest }: ValueInputProps) {
  const guess = readerFor(schema) ?? rest.guess ?? parseAsTyped;
  const toBuffer = (now: unknown): Typed => {
    const text = asText(now);
    // Text that spells something else, such as "12", was made text on purpose, and stays so.
    const isText = typeof now === "string" && guess(now) !== now;
    const isOther = typeof now !== "string" && text && guess === asText && !readerFor(schema);
    return { text, picked: isText ? asText : isOther ? parseIfExact : undefined };
  };
  const [{ text, picked }, change] = useBuffer(value, toBuffer, onChange);
  const read = picked ?? guess;
  const { items, properties, additionalProperties, $defs } = schema;
  const type = typeOf(value);
  const nested = type === "List" || type === "Object";
  // Whoever types a price such as 19.90 may well mean a number, and would otherwise find out when the flow runs.
  const mayBeNumber = !picked && guess !== asText && type === "Text" && /^-?(0|[1-9]\d*)\.\d+$/.test(text);
  const Rows = type === "List" ? ListInput : ObjectInput;
  function convert(to: ValueType | "") {
    const kept = to === "Text" ? text : typeOf(parseOrText(text)) === to ? parseOrText(text) : undefined;
    const next = to ? (kept ?? BLANKS[to]) : undefined;
    change({ text: asText(next), picked: to === "Text" ? asText : to ? parseOrText : undefined }, next);
  }
  return (
    <div className="q-value" data-nested={nested}>
      {!nested && (
        <TemplateInput
          {...{ id, label, text }}
          onText={(typed) => change({ text: typed, picked }, typed ? read(typed) : blank)}
        />
      )}
      <select
        aria-label={`Type of ${label}`}
        value={value === undefined ? "" : type}
        onChange={({ target }) => convert(target.value as ValueType)}
      >
        {blank === undefined && <option value="">Not set</option>}
        {Object.keys(BLANKS).map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {mayBeNumber && (
        <p className="q-hint">
          Kept as text.{" "}
          <button type="button" className="q-link" onClick={() => convert("Number")}>
            Make it the number {asText(parseOrText(text))}
          </button>
        </p>
      )}
      {nested && (
        <Rows
          label={label}
          schema={{ items, properties, additionalProperties, $defs }}
          value={value}
          onChange={onChange}
        />
      )}
    </div>
  );
}

/** Nothing that is typed is respelled, but in a node's options a list or an object may be typed as JSON. */
function Member(props: ControlProps) {
  return <ValueInput {...props} blank="" guess={useContext(VariablesContext) ? parseAsTyped : parseIfExact} />;
}

/** Lists often hold codes and versions, so in a run's input an item is text until another type is picked. */
function ListItem(props: ControlProps) {
  return <ValueInput {...props} blank="" guess={useContext(VariablesContext) ? parseIfExact : asText} />;
}

const TextMember = (props: ControlProps) => <TextInput {...props} onChange={(text) => props.onChange(text ?? "")} />;

type ListInputProps = ControlProps & { Item?: ComponentType<ControlProps> };

export function ListInput({ label, schema, value, onChange, Item = ListItem }: ListInputProps) {
  const items = asList(value);
  return (
    <div className="q-rows">
      {items.map((item, index) => (
        <div key={index} className="q-item">
          <Item
            label={`${label} ${index + 1}`}
            schema={resolveSchema(schema.items ?? {}, schema.$defs)}
            value={item}
            onChange={(next) => onChange(items.with(index, next === undefined ? "" : next))}
          />
          <IconButton
            icon={X}
            label={`Remove ${label} ${index + 1}`}
            onClick={() => onChange(items.toSpliced(index, 1))}
          />
        </div>
      ))}
      <Button
        icon={Plus}
        variant="quiet"
        aria-label={`Add to ${label}`}
        onClick={() => onChange([...items, blankLike(items.at(-1))])}
      >
        Add an item
      </Button>
    </div>
  );
}

const focus = (input: HTMLInputElement | null) => input?.focus();

const blankLike = (item: unknown) =>
  isObject(item) ? Object.fromEntries(Object.keys(item).map((key) => [key, ""])) : "";

/** Edits an object's keys and values. Where the schema allows it, one template can stand for the whole object. */
export function ObjectInput(props: ControlProps) {
  const { label, schema, value, onChange } = props;
  const [rows, change] = useBuffer(value, (now) => Object.entries(asObject(now)), onChange);
  const mayBeTemplate = useContext(VariablesContext) && schema.type?.includes("string");
  if (typeof value === "string") return <TextInput {...props} schema={{}} />;
  const PairValue = Object.values(schema.patternProperties ?? {})[0]?.type === "string" ? TextMember : Member;
  const isFirst = (all: typeof rows, index: number) => all.findIndex(([key]) => key === all[index]?.[0]) === index;
  function set(next: typeof rows) {
    const named = next.filter(([key], index) => key && isFirst(next, index));
    change(next, !named.length && schema.default === null ? undefined : Object.fromEntries(named));
  }
  return (
    <div className="q-rows">
      {rows.map(([key, inner], index) => (
        <div key={index} className="q-pair">
          <input
            aria-label={`${label} key ${index + 1}`}
            aria-invalid={key ? !isFirst(rows, index) : inner !== ""}
            ref={key ? undefined : focus}
            placeholder="key"
            spellCheck={false}
            value={key}
            onChange={({ target }) => set(rows.with(index, [target.value, inner]))}
          />
          <PairValue
            label={`${label} value ${index + 1}`}
            schema={resolveSchema(schemaOfKey(schema, key), schema.$defs)}
            value={inner}
            onChange={(next) => set(rows.with(index, [key, next]))}
          />
          <IconButton icon={X} label={`Remove ${key || "this key"}`} onClick={() => set(rows.toSpliced(index, 1))} />
          {key && !isFirst(rows, index) && (
            <p className="errorlist">This key is used above, so this row is not kept.</p>
          )}
        </div>
      ))}
      <div className="row">
        <Button icon={Plus} variant="quiet" aria-label={`Add to ${label}`} onClick={() => set([...rows, ["", ""]])}>
          Add a key
        </Button>
        {mayBeTemplate && !rows.length && (
          <Button variant="quiet" onClick={() => onChange("{{  }}")}>
            Use one template
          </Button>
        )}
      </div>
    </div>
  );
}
