import { Activity, Ban, RotateCcw, SearchX } from "lucide-react";
import { useState } from "react";
import { urls } from "../api/client";
import { mayEdit } from "../api/flows";
import { useGet, usePages } from "../api/hooks";
import type { Me } from "../api/types";
import { Alert, EmptyState } from "../ui/Alert";
import { Button } from "../ui/Button";
import { showError } from "../ui/Toasts";
import { type BulkAction, BulkDialog, canCancel, canRetry, MAX_CHOSEN } from "./BulkDialog";
import { ExecutionFilters, useExecutionFilters } from "./ExecutionFilters";
import { ExecutionRow } from "./ExecutionRow";
import type { ListedExecution } from "./types";
import { TYPING_MS } from "./useFilter";

const REFRESH_MS = 5000;

export function ExecutionList() {
  const me = useGet<Me>("/me").data;
  const filters = useExecutionFilters();
  const { path, search, children } = filters;
  const list = usePages<ListedExecution>(path, search.value ? TYPING_MS : 0, REFRESH_MS);
  const { rows = [], error, stale, loadMore } = list;
  const [ticked, setTicked] = useState<string[]>([]);
  const [action, setAction] = useState<BulkAction>();

  // Only rows that are shown count as chosen, so nothing is acted on unseen.
  const choosable = rows.filter((row) => canRetry(row) || canCancel(row));
  const chosen = choosable.filter(({ id }) => ticked.includes(id)).slice(0, MAX_CHOSEN);
  const choose = (executions: ListedExecution[]) => setTicked(executions.map(({ id }) => id));
  const isFull = chosen.length === MAX_CHOSEN;
  const [toRetry, toCancel] = [chosen.filter(canRetry), chosen.filter(canCancel)];

  function onSent() {
    choose(chosen.filter((row) => !action?.executions.some(({ id }) => id === row.id)));
    list.refresh().catch(showError);
  }

  return (
    <div className="page q-list">
      <header className="page-header">
        <h1>Executions</h1>
        <div className="row">
          <input
            type="search"
            className="q-wide"
            aria-label="Search the executions"
            placeholder="Search titles and input"
            maxLength={200}
            {...search.props}
          />
        </div>
      </header>
      <ExecutionFilters filters={filters} rows={rows} isOperator={!!me && mayEdit(me)} />
      {error && <Alert tone="error">{error.message}</Alert>}
      {list.rows?.length === 0 && filters.isNarrowed && (
        <EmptyState icon={SearchX} title={stale ? "Looking…" : "No execution matches"}>
          {search.value && <p>A search reads titles, and about the first 2,000 characters of each input.</p>}
          <div className="row">
            {!children.value && <Button onClick={() => children.set("true")}>Look in children too</Button>}
            <Button onClick={filters.clear}>Clear the filters</Button>
          </div>
        </EmptyState>
      )}
      {list.rows?.length === 0 && !filters.isNarrowed && !stale && (
        <EmptyState icon={Activity} title="Nothing has run yet">
          <p>
            Run <a href={urls.flows}>a flow</a>, and it shows here.
          </p>
        </EmptyState>
      )}
      {rows.length > 0 && (
        <>
          <div className="q-bulk" data-active={chosen.length > 0 || undefined}>
            <label className="row">
              <input
                type="checkbox"
                aria-label="Choose all that can be retried or cancelled"
                checked={isFull || (chosen.length > 0 && chosen.length === choosable.length)}
                disabled={!choosable.length}
                onChange={({ target }) => choose(target.checked ? choosable.slice(0, MAX_CHOSEN) : [])}
              />
              {chosen.length ? `${chosen.length} chosen${isFull ? ", the most at once" : ""}` : "Choose all"}
            </label>
            <Button
              icon={RotateCcw}
              disabled={stale || !toRetry.length}
              onClick={() => setAction({ verb: "retry", executions: toRetry })}
            >
              {`Retry ${toRetry.length || ""}`.trim()}
            </Button>
            <Button
              icon={Ban}
              disabled={stale || !toCancel.length}
              onClick={() => setAction({ verb: "cancel", executions: toCancel })}
            >
              {`Cancel ${toCancel.length || ""}`.trim()}
            </Button>
          </div>
          <ul className="q-entries q-executions" aria-label="Executions" aria-busy={stale}>
            {rows.map((row) => (
              <ExecutionRow
                key={row.id}
                execution={row}
                chosen={chosen.includes(row)}
                onChoose={
                  (isFull ? chosen : choosable).includes(row)
                    ? (isOn) => choose(isOn ? [...chosen, row] : chosen.filter((each) => each !== row))
                    : undefined
                }
              />
            ))}
          </ul>
        </>
      )}
      {loadMore && <Button onClick={loadMore}>Show more</Button>}
      {action && <BulkDialog {...action} onSent={onSent} onClose={() => setAction(undefined)} />}
    </div>
  );
}
