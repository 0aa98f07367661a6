/** These inputs edit any JSON value as rows, so that nobody has to type brackets. */

import { Plus, X } from "lucide-react";
import { type ComponentType, useContext } from "react";
import { asList, asObject, asText, isNumber, isObject, parseOrText } from "../api/json";
import { Button, IconButton } from "../ui/Button";
import { type ControlProps, useBuffer, VariablesContext } from "./control";
import { TextInput } from "./scalarInputs";
import { TemplateInput } from "./TemplateInput";

const BLANKS = { Text: "", Number: 0, "Yes/no": true, List: [], Object: {}, Null: null };
type ValueType = keyof typeof BLANKS;

function typeOf(value: unknown): ValueType {
  if (value === null) return "Null";
  if (typeof value === "boolean") return "Yes/no";
  return isNumber(value) ? "Number" : Array.isArray(value) ? "List" : isObject(value) ? "Object" : "Text";
}

/** Edits one JSON value. Text that spells a number or a boolean becomes one, unless the type Text was picked. */
export function ValueInput({ label, value, onChange, id, blank }: ControlProps & { blank?: string }) {
  const toBuffer = (now: unknown) => ({
    text: asText(now),
    literal: typeof now === "string" && parseOrText(now) !== now,
  });
  const [{ text, literal }, change] = useBuffer(value, toBuffer, onChange);
  const type = typeOf(value);
  const nested = type === "List" || type === "Object";
  const Rows = type === "List" ? ListInput : ObjectInput;
  function convert(to: ValueType | "") {
    const kept = to === "Text" ? text : typeOf(parseOrText(text)) === to ? parseOrText(text) : undefined;
    const next = to ? (kept ?? BLANKS[to]) : undefined;
    change({ text: asText(next), literal: to === "Text" }, next);
  }
  return (
    <div className="q-value" data-nested={nested}>
      {!nested && (
        <TemplateInput
          {...{ id, label, text }}
          onText={(typed) => change({ text: typed, literal }, !typed ? blank : literal ? typed : parseOrText(typed))}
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
      {nested && <Rows label={label} schema={{}} value={value} onChange={onChange} />}
    </div>
  );
}

const Member = (props: ControlProps) => <ValueInput {...props} blank="" />;
const TextMember = (props: ControlProps) => <TextInput {...props} onChange={(text) => props.onChange(text ?? "")} />;

type ListInputProps = ControlProps & { Item?: ComponentType<ControlProps> };

export function ListInput({ label, schema, value, onChange, Item = Member }: ListInputProps) {
  const items = asList(value);
  return (
    <div className="q-rows">
      {items.map((item, index) => (
        <div key={index} className="q-item">
          <Item
            label={`${label} ${index + 1}`}
            schema={schema.items ?? {}}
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
            schema={{}}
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
