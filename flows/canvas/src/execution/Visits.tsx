import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { useGet } from "../api/hooks";
import type { JournalEvent, Page } from "../api/types";
import { configOf, type GraphNode } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { IconButton } from "../ui/Button";
import { elapsedMs, formatDuration } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { StatusBadge } from "../ui/Status";
import { Moment, Time } from "../ui/Time";
import { formatCost, formatTokens, totalUsage } from "../ui/usage";
import { CallList } from "./CallList";
import { Children } from "./Children";
import { listed } from "./callSummary";
import { DEBOUNCE_MS, Detail, Section, StateView } from "./Details";
import { type Attempt, type NodeState, waitsForBudget } from "./journal";
import { shownJournal, useExecution } from "./store";

/** Pages through each time that a node ran, beginning with the latest. */
export function Visits({ node }: { node: GraphNode }) {
  const journal = shownJournal(useExecution());
  const attempts = journal.attempts.get(node.id) ?? [];
  const last = attempts.length - 1;
  const [picked, setPicked] = useState<number>();
  const index = Math.min(picked ?? last, last);
  const attempt = attempts[index];
  return (
    <>
      {last > 0 && (
        <div className="q-pager">
          <IconButton
            icon={ChevronLeft}
            label="Earlier visit"
            disabled={index === 0}
            onClick={() => setPicked(index - 1)}
          />
          <input
            type="range"
            aria-label="Visit"
            min={0}
            max={last}
            value={index}
            onChange={({ target }) => setPicked(target.valueAsNumber)}
          />
          <IconButton
            icon={ChevronRight}
            label="Later visit"
            disabled={index === last}
            onClick={() => setPicked(index + 1)}
          />
        </div>
      )}
      {attempt ? (
        <AttemptDetails
          node={node}
          attempt={attempt}
          nodeState={index === last ? journal.nodeStates.get(node.id) : undefined}
        />
      ) : (
        <p className="q-hint">{journal.endedBy ? "This node did not run." : "This node has not run yet."}</p>
      )}
      <details className="q-section">
        <summary>Settings</summary>
        <JsonView value={configOf(node)} empty="It has none." />
      </details>
    </>
  );
}

/** Shows what a step wrote. The page's events leave out large values, so those are fetched now. */
function StepOutput({ ended }: { ended: JournalEvent }) {
  const id = useExecution((state) => state.execution.id);
  const path = ended.left_out?.length ? `/flows/executions/${id}/events?after=${ended.seq - 1}&limit=1` : null;
  const { data, error } = useGet<Page<JournalEvent>>(path, DEBOUNCE_MS);
  if (error) return <Alert tone="error">{error.message}</Alert>;
  const whole = path ? data?.results[0] : ended;
  if (!whole) return <p className="q-hint">Loading…</p>;
  return <JsonView value={whole.data.output ?? whole.data.writes} empty="It wrote nothing." />;
}

/** `nodeState` is given for the node's latest attempt. */
type AttemptProps = { node: GraphNode; attempt: Attempt; nodeState?: NodeState };

function AttemptDetails({ node, attempt, nodeState }: AttemptProps) {
  const { started, waiting, answer, ended, children } = attempt;
  const [calls, usage] = [listed(attempt.calls.all), totalUsage(attempt.usages)];
  const withheld = useExecution((state) => state.execution.withheld);
  const replaySeq = useExecution((state) => state.journal.replayEvent?.seq ?? 0);
  const { error, note, handle, retry_at } = ended?.data ?? {};
  const status = ended ? (ended.event === "node_failed" ? "failed" : "completed") : (nodeState?.status ?? "cancelled");
  const lostWorkers = useExecution(({ execution }) => execution.error_code === "rail_takeovers");
  // An attempt that never ended is followed by another only if it was cut off.
  const isInterrupted = !ended && (!nodeState || (lostWorkers && status === "cancelled" && !waiting));
  const attemptNumber = started.data.attempt ?? 1;
  return (
    <>
      <dl className="facts">
        <Detail name="Status">
          {isInterrupted ? (
            <span className="badge warning">Interrupted</span>
          ) : waitsForBudget(attempt) ? (
            <span className="badge paused">Waiting for a budget</span>
          ) : (
            <StatusBadge status={status} />
          )}
        </Detail>
        <Detail name="Visit">{`${started.data.visit}${attemptNumber > 1 ? `, attempt ${attemptNumber}` : ""}`}</Detail>
        <Detail name="Started">
          <Moment at={started.at} />
        </Detail>
        <Detail name="Took">{ended && formatDuration(elapsedMs(started.at, ended.at))}</Detail>
        <Detail name="Until">{!ended && waiting?.data.until && <Moment at={waiting.data.until} />}</Detail>
        <Detail name="Retry">{retry_at && <Time at={retry_at} />}</Detail>
        <Detail name="Tokens">{formatTokens(usage)}</Detail>
        <Detail name="Cost">{formatCost(usage)}</Detail>
        <Detail name="Ran in">{ended && ended.seq < replaySeq && "An earlier execution"}</Detail>
        <Detail name="Answered by">{answer?.data.by}</Detail>
        <Detail name="Left by">{handle && <code>{handle}</code>}</Detail>
      </dl>
      {error && <Alert tone="error">{error}</Alert>}
      {isInterrupted && !nodeState && <Alert>It was cut off before it ended, so the step began again.</Alert>}
      {note && <Alert>{note}</Alert>}
      {calls.length > 0 && <CallList key={started.seq} calls={calls} />}
      {children.size > 0 && (
        <Children
          key={`children ${started.seq}`}
          all={children}
          areItems={node.type === "Map"}
          areStopped={["failed", "cancelled"].includes(status)}
        />
      )}
      {!withheld && (
        <Section title="Input">
          <StateView seq={started.seq} part="step_input" empty="It read nothing from state." />
        </Section>
      )}
      {!withheld && (ended || nodeState?.text) && (
        <Section title="Output">
          {ended ? <StepOutput key={ended.seq} ended={ended} /> : <pre>{nodeState?.text}</pre>}
        </Section>
      )}
    </>
  );
}
