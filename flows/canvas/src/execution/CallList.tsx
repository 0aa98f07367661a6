import { memo, useState } from "react";
import { urls } from "../api/client";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { formatDuration } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { StatusIcon } from "../ui/Status";
import { Moment } from "../ui/Time";
import { formatCost, formatTokens } from "../ui/usage";
import { type CallSummary, isWithheld, summarize } from "./callSummary";
import { type Call, durationMs } from "./calls";
import { Detail, Section } from "./Details";

const CALLS_AT_ONCE = 100;

/** Shows a few calls on a node's card, a line for each. */
export function CardCalls({ calls }: { calls: Call[] }) {
  return (
    <ol className="q-card-calls" aria-label="Latest calls">
      {calls.map((call) => (
        <li key={call.started.seq}>
          <CallName {...summarize(call)} />
        </li>
      ))}
    </ol>
  );
}

function CallName({ status, title, target, agent }: CallSummary) {
  return (
    <>
      <StatusIcon status={status} />
      <span className="q-call-name" title={[agent, title, target].filter(Boolean).join(" · ")}>
        <span>
          {agent && <i>{agent} · </i>}
          {title}
        </span>{" "}
        {target && <i>{target}</i>}
      </span>
    </>
  );
}

/** Lists an attempt's calls. It opens on the latest, and keeps its start as more come, so that no row moves. */
export function CallList({ calls }: { calls: Call[] }) {
  const latestStart = Math.max(0, calls.length - CALLS_AT_ONCE);
  const [start, setStart] = useState(latestStart);
  const skipped = Math.min(start, latestStart);
  return (
    <Section title="Calls">
      {skipped > 0 && (
        <Button variant="quiet" onClick={() => setStart(Math.max(0, skipped - 4 * CALLS_AT_ONCE))}>
          Show earlier calls ({skipped.toLocaleString("en")})
        </Button>
      )}
      {calls.slice(skipped).map((call) => (
        <CallRow key={call.started.seq} call={call} />
      ))}
    </Section>
  );
}

const CallRow = memo(({ call }: { call: Call }) => {
  const [open, setOpen] = useState(false);
  const summary = summarize(call);
  const usage = call.ended?.data.usage ?? call.child?.data.usage;
  const took = call.ended && formatDuration(durationMs(call.started, call.ended));
  const childId = call.child?.data.child_id;
  const { prompt, details, until } = call.waiting?.data ?? {};
  const { note, comment, error, input, result } = summary;
  return (
    <details
      className="q-call"
      data-turn={summary.isTurn}
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>
        <CallName {...summary} />
        <small>{summary.outcome || formatTokens(usage) || took}</small>
      </summary>
      {open && (
        <div>
          {isWithheld(call) && <p className="q-hint">You may see how this call went, but not its data.</p>}
          {note && <Alert>{note}</Alert>}
          {error && <Alert tone="error">{error}</Alert>}
          {prompt && <p className="prose">{prompt}</p>}
          <Part name="Arguments" value={input ?? details} />
          <Part name={summary.isTurn ? "Reply" : call.answer ? "Answer" : "Result"} value={result} />
          <dl className="facts">
            <Detail name="Comment">{comment}</Detail>
            <Detail name="Child">{childId && <a href={urls.execution(childId)}>Open the execution</a>}</Detail>
            <Detail name="Started">
              <Moment at={call.started.at} />
            </Detail>
            <Detail name="Until">{!call.ended && until && <Moment at={until} />}</Detail>
            <Detail name="Took">{took}</Detail>
            <Detail name="Tokens">{formatTokens(usage)}</Detail>
            <Detail name="Cost">{formatCost(usage)}</Detail>
          </dl>
        </div>
      )}
    </details>
  );
});

function Part({ name, value }: { name: string; value: unknown }) {
  if (value == null || value === "") return null;
  return (
    <div>
      <h4>{name}</h4>
      <JsonView value={value} empty="None." />
    </div>
  );
}
