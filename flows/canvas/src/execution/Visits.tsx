import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { urls } from "../api/client";
import { configOf, type GraphNode } from "../graph/graph";
import { Button, IconButton } from "../ui/Button";
import { JsonView } from "../ui/JsonView";
import { Notice } from "../ui/Notice";
import { StatusBadge, StatusIcon } from "../ui/Status";
import { Time } from "../ui/Time";
import { cost, tokens } from "../ui/usage";
import { between, duration } from "../ui/words";
import { Fact, MomentView, Section } from "./facts";
import type { Attempt, Child, Mark } from "./journal";
import { shownJournal, useWatched } from "./store";

const CHILDREN_AT_ONCE = 50;

/** Each time that a node ran, the latest first shown. */
export function Visits({ node }: { node: GraphNode }) {
  const journal = shownJournal(useWatched());
  const attempts = journal.attempts.get(node.id) ?? [];
  const last = attempts.length - 1;
  const [picked, pick] = useState<number>();
  const index = Math.min(picked ?? last, last);
  const attempt = attempts[index];
  return (
    <>
      {last > 0 && (
        <div className="q-pager">
          <IconButton icon={ChevronLeft} label="Earlier visit" disabled={index === 0} onClick={() => pick(index - 1)} />
          <input
            type="range"
            aria-label="Visit"
            min={0}
            max={last}
            value={index}
            onChange={({ target }) => pick(target.valueAsNumber)}
          />
          <IconButton
            icon={ChevronRight}
            label="Later visit"
            disabled={index === last}
            onClick={() => pick(index + 1)}
          />
        </div>
      )}
      {attempt ? (
        <OneAttempt attempt={attempt} mark={index === last ? journal.marks.get(node.id) : undefined} />
      ) : (
        <p className="q-hint">{journal.ending ? "This node did not run." : "This node has not run yet."}</p>
      )}
      <details className="q-section">
        <summary>Settings</summary>
        <JsonView value={configOf(node)} empty="It has none." />
      </details>
    </>
  );
}

function OneAttempt({
  attempt: { started, waiting, answer, ended, children },
  mark,
}: {
  attempt: Attempt;
  mark?: Mark;
}) {
  const withheld = useWatched((state) => state.execution.withheld);
  const takenUntil = useWatched((state) => state.journal.derived?.seq ?? 0);
  const { error, note, handle, usage, writes, output, retry_at } = ended?.data ?? {};
  const status = ended ? (ended.event === "node_failed" ? "failed" : "completed") : (mark?.status ?? "cancelled");
  const tries = started.data.attempt ?? 1;
  return (
    <>
      <dl className="facts">
        <Fact name="Status">
          <StatusBadge status={status} />
        </Fact>
        <Fact name="Visit">{`${started.data.visit}${tries > 1 ? `, attempt ${tries}` : ""}`}</Fact>
        <Fact name="Started">{new Date(started.at).toLocaleString()}</Fact>
        <Fact name="Took">{ended && duration(between(started.at, ended.at))}</Fact>
        <Fact name="Until">{!ended && waiting?.data.until && new Date(waiting.data.until).toLocaleString()}</Fact>
        <Fact name="Retry">{retry_at && <Time at={retry_at} />}</Fact>
        <Fact name="Tokens">{tokens(usage)}</Fact>
        <Fact name="Cost">{cost(usage)}</Fact>
        <Fact name="Ran in">{ended && ended.seq < takenUntil && "An earlier execution"}</Fact>
        <Fact name="Answered by">{answer?.data.by}</Fact>
        <Fact name="Left by">{handle && <code>{handle}</code>}</Fact>
      </dl>
      {error && <Notice tone="error">{error}</Notice>}
      {note && <Notice>{note}</Notice>}
      {children.size > 0 && <Children all={[...children]} />}
      {!withheld && (
        <Section title="Input">
          <MomentView seq={started.seq} part="step_input" empty="It read nothing from state." />
        </Section>
      )}
      {!withheld && (ended || mark?.text) && (
        <Section title="Output">
          {ended ? <JsonView value={output ?? writes} empty="It wrote nothing." /> : <pre>{mark?.text}</pre>}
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
