/** Any JSON value as rows, so that nobody has to type brackets. */

import { Plus, X } from "lucide-react";
import { type ComponentType, useContext } from "react";
import { asList, asObject, asText, guess, isNumber, isObject } from "../api/json";
import { Button, IconButton } from "../ui/Button";
import { type ControlProps, useDraft, Variables } from "./control";
import { Text } from "./scalars";
import { TemplateInput } from "./TemplateInput";

const BLANKS = { Text: "", Number: 0, "Yes/no": true, List: [], Object: {}, Null: null };
type Sort = keyof typeof BLANKS;

function sortOf(value: unknown): Sort {
  if (value === null) return "Null";
  if (typeof value === "boolean") return "Yes/no";
  return isNumber(value) ? "Number" : Array.isArray(value) ? "List" : isObject(value) ? "Object" : "Text";
}

/** What is typed is a number or a boolean if it spells one, unless Text was picked. */
export function Value({ label, value, onChange, id, blank }: ControlProps & { blank?: string }) {
  const draftOf = (now: unknown) => ({ text: asText(now), literal: typeof now === "string" && guess(now) !== now });
  const [{ text, literal }, change] = useDraft(value, draftOf, onChange);
  const sort = sortOf(value);
  const nested = sort === "List" || sort === "Object";
  const Rows = sort === "List" ? Items : Pairs;
  function convert(to: Sort | "") {
    const kept = to === "Text" ? text : sortOf(guess(text)) === to ? guess(text) : undefined;
    const next = to ? (kept ?? BLANKS[to]) : undefined;
    change({ text: asText(next), literal: to === "Text" }, next);
  }
  return (
    <div className="q-value" data-nested={nested}>
      {!nested && (
        <TemplateInput
          {...{ id, label, text }}
          onText={(typed) => change({ text: typed, literal }, !typed ? blank : literal ? typed : guess(typed))}
        />
      )}
      <select
        aria-label={`Type of ${label}`}
        value={value === undefined ? "" : sort}
        onChange={({ target }) => convert(target.value as Sort)}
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

const Member = (props: ControlProps) => <Value {...props} blank="" />;
const TextMember = (props: ControlProps) => <Text {...props} onChange={(text) => props.onChange(text ?? "")} />;

export function Items({
  label,
  schema,
  value,
  onChange,
  Item = Member,
}: ControlProps & { Item?: ComponentType<ControlProps> }) {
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
        look="quiet"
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

/** An object's keys and values. Where the schema allows, one template can stand for the whole object. */
export function Pairs(props: ControlProps) {
  const { label, schema, value, onChange } = props;
  const [rows, change] = useDraft(value, (now) => Object.entries(asObject(now)), onChange);
  const mayBeTemplate = useContext(Variables) && schema.type?.includes("string");
  if (typeof value === "string") return <Text {...props} schema={{}} />;
  const Entry = Object.values(schema.patternProperties ?? {})[0]?.type === "string" ? TextMember : Member;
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
          <Entry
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
        <Button icon={Plus} look="quiet" aria-label={`Add to ${label}`} onClick={() => set([...rows, ["", ""]])}>
          Add a key
        </Button>
        {mayBeTemplate && !rows.length && (
          <Button look="quiet" onClick={() => onChange("{{  }}")}>
            Use one template
          </Button>
        )}
      </div>
    </div>
  );
}
