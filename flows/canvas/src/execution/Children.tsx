import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { urls } from "../api/client";
import { IconButton } from "../ui/Button";
import { StatusIcon } from "../ui/Status";
import { Section } from "./Details";
import type { Child } from "./journal";

const PAGE_SIZE = 50;
/** An item's error begins with its number, which its row already shows. */
const WHICH_ITEM = /^the child for item \d+ failed: /;
const FILTERS = {
  All: () => true,
  Failed: (child: Child) => child.failed,
  Unfinished: (child: Child) => !child.finished,
  Completed: (child: Child) => child.finished && !child.failed,
};
type Filter = keyof typeof FILTERS;

type Props = {
  all: Map<number, Child>;
  /** A Map's children are named by their items' indexes, which start at 0, as in its errors and its `index`. */
  areItems: boolean;
  /** A step that fails or is cancelled cancels its unfinished children, and records nothing more of them. */
  areStopped: boolean;
};

const count = (number: number) => number.toLocaleString("en");

/** Lists a step's child executions, a page at a time, since a Map may have thousands. */
export function Children({ all, areItems, areStopped }: Props) {
  const [filter, setFilter] = useState<Filter>("All");
  const [picked, setPicked] = useState(0);
  const matching = (name: Filter) => [...all].filter(([, child]) => FILTERS[name](child));
  const rows = matching(filter).sort(([one], [other]) => one - other);
  const lastPage = Math.max(0, Math.ceil(rows.length / PAGE_SIZE) - 1);
  const page = Math.min(picked, lastPage);
  const first = page * PAGE_SIZE;
  const shown = rows.slice(first, first + PAGE_SIZE);
  function choose(name: Filter) {
    setFilter(name);
    setPicked(0);
  }
  return (
    <Section title={areItems ? "Items" : "Children"}>
      {all.size > 1 && (
        <div className="q-children-tools">
          <select aria-label="Show" value={filter} onChange={({ target }) => choose(target.value as Filter)}>
            {(Object.keys(FILTERS) as Filter[]).map((name) => (
              <option key={name} value={name}>
                {name} ({count(matching(name).length)})
              </option>
            ))}
          </select>
          {lastPage > 0 && (
            <>
              <IconButton
                icon={ChevronLeft}
                label="Earlier items"
                disabled={!page}
                onClick={() => setPicked(page - 1)}
              />
              <input
                type="range"
                aria-label="Page of items"
                max={lastPage}
                value={page}
                onChange={({ target }) => setPicked(target.valueAsNumber)}
              />
              <IconButton
                icon={ChevronRight}
                label="Later items"
                disabled={page === lastPage}
                onClick={() => setPicked(page + 1)}
              />
            </>
          )}
        </div>
      )}
      {shown.map(([index, { id, finished, failed, error }]) => {
        const name = areItems ? `Item ${index}` : "Open the child";
        return (
          <div key={index} className="q-child">
            <StatusIcon status={failed ? "failed" : finished ? "completed" : areStopped ? "cancelled" : "pending"} />
            {id ? <a href={urls.execution(id)}>{name}</a> : <span>{areItems ? name : "Not started"}</span>}
            <small>{error?.replace(WHICH_ITEM, "")}</small>
          </div>
        );
      })}
      {!shown.length && <p className="q-hint">There are none.</p>}
    </Section>
  );
}
