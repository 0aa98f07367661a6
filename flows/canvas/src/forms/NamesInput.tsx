import { Plus, X } from "lucide-react";
import { Button, IconButton } from "../ui/Button";
import { type ControlProps, useBuffer } from "./control";
import { TextInput } from "./scalarInputs";

/** A flow file may give one name, or one template, in place of a list. */
const toRows = (value: unknown): string[] =>
  [value ?? []]
    .flat(2)
    .filter((name) => name !== null)
    .map(String);

/** Edits a list of user names or templates. A blank row is not stored, and with no names the option is left out. */
export function NamesInput({ id, label, value, onChange }: ControlProps) {
  const [rows, hold] = useBuffer(value, toRows, onChange);
  function change(next: string[]) {
    const names = next.filter((name) => name.trim());
    hold(next, names.length ? names : undefined);
  }
  return (
    <div className="q-rows">
      {rows.map((name, index) => (
        <div key={index} className="q-item">
          <TextInput
            id={index === 0 ? id : undefined}
            label={`${label} ${index + 1}`}
            schema={{ default: "One user name, or {{ a_template }}" }}
            value={name}
            onChange={(next) => change(rows.with(index, String(next ?? "")))}
          />
          <IconButton
            icon={X}
            label={`Remove ${label} ${index + 1}`}
            onClick={() => change(rows.toSpliced(index, 1))}
          />
        </div>
      ))}
      <Button icon={Plus} variant="quiet" aria-label={`Add to ${label}`} onClick={() => change([...rows, ""])}>
        Add a name
      </Button>
    </div>
  );
}
