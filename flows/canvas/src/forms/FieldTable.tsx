/** These controls have the markup of templates/frame/table.html, so fields.css and fields.js serve them too. */

import { useEffect, useId, useRef } from "react";
import { flushSync } from "react-dom";
import { asText } from "../api/json";
import { columnsOf, type Field, isNumeric, isOneLine, isOptional, labelOf, newRow, type Row, typeOf } from "./fields";

const MAX_ROWS = 1000;

type Props = {
  field: Field;
  rows: Row[];
  onChange: (rows: Row[]) => void;
  problemOf: (row: Row, column: Field) => string | undefined;
};

/** fields.js splits what is pasted, and says which rows it is for. */
type Paste = CustomEvent<{ first: number; rows: Record<string, string>[] }>;

const withTexts = (row: Row, texts: [string, string][]) => ({ ...row, texts: new Map([...row.texts, ...texts]) });

export const readable = (value: unknown) => (value === true ? "Yes" : value === false ? "No" : asText(value ?? ""));

export function FieldTable({ field, rows, onChange, problemOf }: Props) {
  const table = useRef<HTMLFieldSetElement>(null);
  const columns = columnsOf(field);

  useEffect(() => {
    function paste(event: Event) {
      const { first, rows: pasted } = (event as Paste).detail;
      const filled = pasted.map((texts, index) => withTexts(rows[first + index] ?? newRow(), Object.entries(texts)));
      onChange(rows.toSpliced(first, filled.length, ...filled));
    }
    const element = table.current;
    element?.addEventListener("qadra:rows", paste);
    return () => element?.removeEventListener("qadra:rows", paste);
  });

  function changeAndFocus(next: Row[], index: number, control: string) {
    flushSync(() => onChange(next));
    const row = table.current?.querySelectorAll("tbody tr")[Math.min(index, next.length - 1)];
    row?.querySelector<HTMLElement>(control)?.focus();
  }
  const add = () => changeAndFocus([...rows, newRow()], rows.length, "textarea, select");
  const remove = (index: number) =>
    changeAndFocus(rows.length > 1 ? rows.toSpliced(index, 1) : [newRow()], index, "button");

  return (
    <fieldset ref={table} className="field-table" aria-label={labelOf(field)} data-max-rows={MAX_ROWS}>
      <div className="field-table-scroll">
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th
                  key={column.name}
                  scope="col"
                  data-column={column.name}
                  data-label={labelOf(column)}
                  data-type={typeOf(column)}
                >
                  <Heading column={column} />
                </th>
              ))}
              <td />
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              <tr key={row.key}>
                {columns.map((column) => (
                  <td key={column.name}>
                    <Cell
                      label={`${labelOf(column)}, row ${index + 1}`}
                      {...{ column, row, problem: problemOf(row, column) }}
                      onChange={(next) => onChange(rows.with(index, next))}
                    />
                  </td>
                ))}
                <td>
                  <button
                    type="button"
                    className="remove-row"
                    aria-label={`Remove row ${index + 1}`}
                    // The second click of a double click would remove the row that has moved under the pointer.
                    onClick={({ detail }) => detail < 2 && remove(index)}
                  >
                    ×
                  </button>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div className="row">
        <button type="button" className="button small" data-add-row disabled={rows.length >= MAX_ROWS} onClick={add}>
          Add a row
        </button>
        <span className="help" role="status">
          You can paste rows from a spreadsheet.
        </span>
      </div>
    </fieldset>
  );
}

/** Edits one object, whose only row is laid out from top to bottom. */
export function FieldObject({ field, rows: [row = newRow()], onChange, problemOf }: Props) {
  return (
    <fieldset className="field-object" aria-label={labelOf(field)}>
      {columnsOf(field).map((column) => (
        // biome-ignore lint/a11y/noLabelWithoutControl: the control is in Cell
        <label key={column.name}>
          <span>
            <Heading column={column} />
          </span>
          <span>
            <Cell
              {...{ column, row, label: labelOf(column), problem: problemOf(row, column) }}
              onChange={(next) => onChange([next])}
            />
          </span>
        </label>
      ))}
    </fieldset>
  );
}

function Heading({ column }: { column: Field }) {
  return (
    <>
      {labelOf(column)} {isOptional(column) && <span className="muted">(optional)</span>}
      {column.description && <small>{column.description}</small>}
    </>
  );
}

type CellProps = { column: Field; row: Row; label: string; problem?: string; onChange: (row: Row) => void };

function Cell({ column, row, label, problem, onChange }: CellProps) {
  const problemId = useId();
  const text = row.texts.get(column.name) ?? "";
  const options = column.options?.length ? column.options : column.type === "boolean" ? [true, false] : [];
  const control = {
    value: text,
    "aria-label": label,
    "aria-invalid": !!problem,
    "aria-describedby": problem && problemId,
    onChange: ({ target }: { target: { value: string } }) => onChange(withTexts(row, [[column.name, target.value]])),
  };
  return (
    <>
      {options.length && column.type !== "array" ? (
        <select {...control}>
          <option value="">{readable(column.default) && `(${readable(column.default)})`}</option>
          {(text && !options.map(asText).includes(text) ? [...options, text] : options).map((option) => (
            <option key={asText(option)} value={asText(option)}>
              {readable(option)}
            </option>
          ))}
        </select>
      ) : (
        <textarea
          {...control}
          rows={1}
          placeholder={readable(column.default)}
          inputMode={isNumeric(column) ? "decimal" : undefined}
          data-line={isNumeric(column) || isOneLine(column) || undefined}
        />
      )}
      {problem && (
        <span className="errorlist" id={problemId}>
          {problem}
        </span>
      )}
    </>
  );
}
