import { api } from "../api/client";
import { asList, asText } from "../api/json";
import { readable } from "./FieldTable";
import { type Field, isOneLine, plainItemsOf } from "./fields";
import { Select } from "./scalarInputs";
import { ListInput, ObjectInput } from "./valueInputs";

type Props = {
  id: string;
  label: string;
  field: Field;
  value: unknown;
  onChange: (value: unknown) => void;
  track: (work: Promise<unknown>) => void;
};

const FEW_OPTIONS = 4;
const MAX_FILES = 100;

export function FieldInput(props: Props) {
  const { id, label, field, value, onChange } = props;
  const control = { id, label, value, onChange, schema: {} };
  const { type = "string", options } = field;
  if (type === "file" || type === "files") return <Upload {...props} />;
  if (type === "boolean") return <Options {...props} options={[true, false]} />;
  if (options?.length) {
    const few = type === "array" || options.length <= FEW_OPTIONS;
    return few ? <Options {...props} options={options} /> : <Select {...control} schema={{ enum: options }} />;
  }
  if (type === "array") return plainItemsOf(field) ? <TextBox {...props} /> : <ListInput {...control} />;
  if (type === "object") return <ObjectInput {...control} />;
  if (type === "string") return <TextBox {...props} />;
  return <input id={id} inputMode="decimal" value={asText(value)} onChange={({ target }) => onChange(target.value)} />;
}

function TextBox({ id, field, value, onChange }: Props) {
  const [text, oneLine] = [asText(value), isOneLine(field)];
  return (
    <textarea
      id={id}
      data-line={oneLine || undefined}
      rows={Math.min(12, Math.max(oneLine ? 1 : 3, text.split("\n").length))}
      value={text}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}

function Options({ id, label, field, value, onChange, options }: Props & { options: unknown[] }) {
  const many = field.type === "array";
  const chosen = new Set((many ? asList(value) : [value]).map(asText));
  const toggled = (option: unknown) => options.filter((each) => chosen.has(asText(each)) !== (each === option));
  return (
    <fieldset className="choices" aria-label={label}>
      {options.map((option) => (
        <label key={asText(option)}>
          <input
            type={many ? "checkbox" : "radio"}
            name={id}
            checked={chosen.has(asText(option))}
            onChange={() => onChange(many ? toggled(option) : option)}
          />
          {readable(option)}
        </label>
      ))}
    </fieldset>
  );
}

function Upload({ id, field, onChange, track }: Props) {
  const several = field.type === "files";
  async function upload(input: HTMLInputElement) {
    const chosen = [...(input.files ?? [])];
    const isStillChosen = () => input.files?.length === chosen.length && input.files[0] === chosen[0];
    onChange(undefined);
    if (!chosen.length) return;
    try {
      if (chosen.length > MAX_FILES) throw new Error(`Choose at most ${MAX_FILES} files.`);
      const stored = [];
      for (const file of chosen) {
        const form = new FormData();
        form.append("file", file);
        stored.push(await api.post("/files", form));
        if (!isStillChosen()) return;
      }
      onChange(several ? stored : stored[0]);
    } catch (error) {
      if (isStillChosen()) input.value = "";
      throw error;
    }
  }
  return <input id={id} type="file" multiple={several} onChange={({ target }) => track(upload(target))} />;
}
