import type { Dependents } from "../api/types";

/** Says what deleting or renaming a flow would affect. */
export function DependentList({ rows }: { rows: Dependents[] }) {
  return rows.map(({ effect, count, names = [] }) => (
    <p key={effect}>
      <strong>
        {effect}: {count}
      </strong>
      <br />
      {names.join(", ")}
      {names.length > 0 && count > names.length && ", …"}
    </p>
  ));
}
