import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { urls } from "../api/client";
import { configOf, type GraphNode } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { Button, IconButton } from "../ui/Button";
import { elapsedMs, formatDuration } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { StatusBadge, StatusIcon } from "../ui/Status";
import { Time } from "../ui/Time";
import { formatCost, formatTokens, totalUsage } from "../ui/usage";
import { CallList } from "./CallList";
import { listed } from "./callSummary";
import { Detail, Section, StateView } from "./Details";
import { type Attempt, type Child, type NodeState, waitsForBudget } from "./journal";
import { shownJournal, useExecution } from "./store";

const CHILDREN_AT_ONCE = 50;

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
        <AttemptDetails attempt={attempt} nodeState={index === last ? journal.nodeStates.get(node.id) : undefined} />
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

type AttemptProps = { attempt: Attempt; nodeState?: NodeState };

function AttemptDetails({ attempt, nodeState }: AttemptProps) {
  const { started, waiting, answer, ended, children } = attempt;
  const [calls, usage] = [listed(attempt.calls.all), totalUsage(attempt.usages)];
  const withheld = useExecution((state) => state.execution.withheld);
  const replaySeq = useExecution((state) => state.journal.replayEvent?.seq ?? 0);
  const { error, note, handle, writes, output, retry_at } = ended?.data ?? {};
  const status = ended ? (ended.event === "node_failed" ? "failed" : "completed") : (nodeState?.status ?? "cancelled");
  const attemptNumber = started.data.attempt ?? 1;
  return (
    <>
      <dl className="facts">
        <Detail name="Status">
          {waitsForBudget(attempt) ? (
            <span className="badge paused">Waiting for a budget</span>
          ) : (
            <StatusBadge status={status} />
          )}
        </Detail>
        <Detail name="Visit">{`${started.data.visit}${attemptNumber > 1 ? `, attempt ${attemptNumber}` : ""}`}</Detail>
        <Detail name="Started">{new Date(started.at).toLocaleString()}</Detail>
        <Detail name="Took">{ended && formatDuration(elapsedMs(started.at, ended.at))}</Detail>
        <Detail name="Until">{!ended && waiting?.data.until && new Date(waiting.data.until).toLocaleString()}</Detail>
        <Detail name="Retry">{retry_at && <Time at={retry_at} />}</Detail>
        <Detail name="Tokens">{formatTokens(usage)}</Detail>
        <Detail name="Cost">{formatCost(usage)}</Detail>
        <Detail name="Ran in">{ended && ended.seq < replaySeq && "An earlier execution"}</Detail>
        <Detail name="Answered by">{answer?.data.by}</Detail>
        <Detail name="Left by">{handle && <code>{handle}</code>}</Detail>
      </dl>
      {error && <Alert tone="error">{error}</Alert>}
      {note && <Alert>{note}</Alert>}
      {calls.length > 0 && <CallList key={started.seq} calls={calls} />}
      {children.size > 0 && <Children all={[...children]} />}
      {!withheld && (
        <Section title="Input">
          <StateView seq={started.seq} part="step_input" empty="It read nothing from state." />
        </Section>
      )}
      {!withheld && (ended || nodeState?.text) && (
        <Section title="Output">
          {ended ? <JsonView value={output ?? writes} empty="It wrote nothing." /> : <pre>{nodeState?.text}</pre>}
        </Section>
      )}
    </>
  );
}

function Children({ all }: { all: [number, Child][] }) {
  const [shown, setShown] = useState(CHILDREN_AT_ONCE);
  return (
    <Section title="Children">
      {all.slice(0, shown).map(([index, { id, finished, error }]) => (
        <div key={index} className="q-child">
          <StatusIcon status={error ? "failed" : finished ? "completed" : "pending"} />
          {id ? <a href={urls.execution(id)}>Open child {index + 1}</a> : `Item ${index + 1}`}
          <small>{error}</small>
        </div>
      ))}
      {all.length > shown && <Button onClick={() => setShown(shown * 4)}>Show more of {all.length}</Button>}
    </Section>
  );
}
