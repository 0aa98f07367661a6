import { X } from "lucide-react";
import { useEffect, useState } from "react";
import { getAllPages, queryString } from "../api/client";
import { useGet } from "../api/hooks";
import type { BriefFlow, ExecutionStatus, Page } from "../api/types";
import { IconButton } from "../ui/Button";
import { capitalize } from "../ui/format";
import { formatTime } from "../ui/Time";
import { showError } from "../ui/Toasts";
import type { ListedExecution, Trigger } from "./types";
import { useFilter } from "./useFilter";

const STATUSES: ExecutionStatus[] = ["pending", "running", "paused", "completed", "failed", "cancelled"];

/** Returns the start of a day in the viewer's zone, or of a later one, which need not be 24 hours on. */
function startOf(day: string, daysLater = 0): string {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return Number.isNaN(date.getTime()) || date.getFullYear() > 9999 ? "" : date.toISOString();
}

function useField(name: string) {
  const [value, set] = useFilter(name);
  return { value, set, props: { value, onChange: (event: { target: { value: string } }) => set(event.target.value) } };
}

/** Keeps the list's filters in the URL, and gives the path of the executions that match them. */
export function useExecutionFilters() {
  const fields = {
    search: useField("search"),
    flow: useField("flow"),
    status: useField("status"),
    trigger: useField("trigger"),
    from: useField("from"),
    to: useField("to"),
    // A chart's link gives exact times, since its bar may be an hour, or a day in another zone.
    since: useField("since"),
    before: useField("before"),
    failedItems: useField("has_failed_items"),
  };
  const children = useField("children");
  const query = queryString({
    search: fields.search.value.trim(),
    flow: fields.flow.value,
    status: fields.status.value,
    trigger: fields.trigger.value,
    since: fields.since.value || startOf(fields.from.value),
    before: fields.before.value || startOf(fields.to.value, 1),
    has_failed_items: fields.failedItems.value,
    children: children.value || "false",
    detail: "brief",
  });
  return {
    ...fields,
    children,
    path: `/flows/executions${query}`,
    isNarrowed: Object.values(fields).some(({ value }) => value),
    clear: () => {
      for (const { set } of Object.values(fields)) set("");
    },
  };
}

type Props = { filters: ReturnType<typeof useExecutionFilters>; rows: ListedExecution[]; isOperator: boolean };

export function ExecutionFilters({ filters, rows, isOperator }: Props) {
  const { flow, trigger, status } = filters;
  const [flows, setFlows] = useState<BriefFlow[]>([]);
  useEffect(() => void getAllPages<BriefFlow>("/flows?limit=200&detail=brief").then(setFlows, showError), []);
  const ofFlow = useGet<Page<Trigger>>(isOperator && flow.value ? `/flows/${flow.value}/triggers?limit=200` : null);

  // Only an operator may list triggers, and only a flow's. Others, and deleted ones, are known from the rows.
  const triggers = new Map(ofFlow.stale ? [] : ofFlow.data?.results.map(({ id, name }) => [id, name]));
  for (const row of rows) {
    if (row.trigger_id && !triggers.has(row.trigger_id)) {
      triggers.set(row.trigger_id, flow.value ? row.trigger_name : `${row.trigger_name} (${row.flow_name})`);
    }
  }
  if (trigger.value && !triggers.has(trigger.value)) triggers.set(trigger.value, "The chosen trigger");

  return (
    <div className="q-filters">
      <select aria-label="Flow" {...flow.props}>
        <option value="">Every flow</option>
        {flows.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
      <select aria-label="Status" {...status.props}>
        <option value="">Every status</option>
        {STATUSES.map((each) => (
          <option key={each} value={each}>
            {capitalize(each)}
          </option>
        ))}
      </select>
      <select aria-label="Trigger" className="q-wide" {...trigger.props}>
        <option value="">Any trigger, or none</option>
        {[...triggers].map(([id, name]) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
        {isOperator && !flow.value && <option disabled>Choose a flow to see all of its triggers</option>}
      </select>
      <Period {...filters} />
      <div className="q-wide">
        <Check label="Has failed items" field={filters.failedItems} />
        <Check label="With children" field={filters.children} />
      </div>
    </div>
  );
}

function Period({ from, to, since, before }: Props["filters"]) {
  if (since.value || before.value) {
    const clear = () => [since, before, from, to].map(({ set }) => set(""));
    return (
      <span className="q-period">
        {since.value ? formatTime(since.value) : "The beginning"} to {before.value ? formatTime(before.value) : "now"}
        <IconButton icon={X} label="Any time" onClick={clear} />
      </span>
    );
  }
  return (
    <>
      <label className="q-day">
        From <input type="date" max={to.value || "9999-12-30"} {...from.props} />
      </label>
      <label className="q-day">
        To <input type="date" min={from.value} max="9999-12-30" {...to.props} />
      </label>
    </>
  );
}

function Check({ label, field }: { label: string; field: ReturnType<typeof useField> }) {
  return (
    <label className="row">
      <input
        type="checkbox"
        checked={field.value === "true"}
        onChange={({ target }) => field.set(target.checked ? "true" : "")}
      />
      {label}
    </label>
  );
}
