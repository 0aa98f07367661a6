import { urls } from "../api/client";
import { elapsedMs, formatDuration } from "../ui/format";
import { OutcomeBadge } from "../ui/OutcomeBadge";
import { Time } from "../ui/Time";
import { formatCost } from "../ui/usage";
import type { ListedExecution } from "./types";

export const nameOf = ({ title, flow_name }: ListedExecution) => title || flow_name;

/** `onChoose` is given if the execution can be retried or cancelled along with others. */
type Props = { execution: ListedExecution; chosen: boolean; onChoose?: (chosen: boolean) => void };

export function ExecutionRow({ execution, chosen, onChoose }: Props) {
  const { started_at, completed_at, retried_as, trigger_name } = execution;
  const detail = execution.error ?? execution.waiting[0]?.prompt;
  return (
    <li data-chosen={chosen || undefined}>
      <label className="q-choose">
        <input
          type="checkbox"
          aria-label={`Choose ${nameOf(execution)}`}
          checked={chosen}
          disabled={!onChoose}
          onChange={({ target }) => onChoose?.(target.checked)}
        />
      </label>
      <div className="q-entry-main">
        <a href={urls.execution(execution.id)}>{nameOf(execution)}</a>
        {detail && <p title={detail}>{detail}</p>}
        <small>
          {execution.title && `${execution.flow_name} · `}
          <Time at={execution.created_at} /> · {trigger_name ? `trigger “${trigger_name}”` : execution.triggered_by}
          {execution.is_draft && " · a draft"}
          {execution.parent_id && " · a child"}
          {execution.origin_kind && ` · a ${execution.origin_kind}`}
          {formatCost(execution.usage) && ` · cost ${formatCost(execution.usage).toLowerCase()}`}
        </small>
      </div>
      <small className="q-duration">
        {started_at && completed_at && formatDuration(elapsedMs(started_at, completed_at))}
      </small>
      <div className="q-entry-side q-outcome">
        <OutcomeBadge {...execution} />
        {retried_as && <a href={urls.execution(retried_as.id)}>Retried: {retried_as.status}</a>}
      </div>
    </li>
  );
}
