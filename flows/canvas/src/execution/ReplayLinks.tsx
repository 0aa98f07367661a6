import { urls } from "../api/client";
import { labelOf } from "../graph/graph";
import { Alert } from "../ui/Alert";
import { capitalize, pluralize } from "../ui/format";
import { StatusIcon } from "../ui/Status";
import { Section } from "./Details";
import { useExecution } from "./store";

/** Says which execution a retry or a fork came from, and what it took over. */
export function ReplayOrigin() {
  const { execution, journal, graph } = useExecution();
  const { origin_id, origin_kind } = execution;
  if (!origin_kind) return null;
  const replay = journal.replayEvent;
  const replayed = journal.steps.filter(
    ({ event, status }) => event.seq < (replay?.seq ?? 0) && !status.startsWith("wait"),
  );
  const edited = [...Object.keys(replay?.data.writes ?? {}), ...(replay?.data.unset ?? [])];
  const { failed_items } = replay?.data ?? {};
  const signed = graph.nodes.find((node) => node.id === replay?.data.asks_again);
  return (
    <Alert>
      <span>
        A {origin_kind} of{" "}
        {origin_id ? <a href={urls.execution(origin_id)}>another execution</a> : "a deleted execution"}
        {replay?.data.by && `, by ${replay.data.by}`}. It took over {pluralize(replayed.length, "step")}.
        {!!failed_items && ` It runs ${pluralize(failed_items, "failed item")} again.`}
        {edited.length > 0 && ` Edited: ${edited.join(", ")}.`}
        {signed && ` It started before “${labelOf(signed)}”, since a sign-off covers only what was signed.`}
      </span>
    </Alert>
  );
}

export function ReplayList() {
  const replays = useExecution((state) => state.execution.derived);
  if (!replays.length) return null;
  return (
    <Section title="Retries and forks">
      {replays.map(({ id, origin_kind, status }) => (
        <div key={id} className="q-child">
          <StatusIcon status={status} />
          <a href={urls.execution(id)}>
            {capitalize(origin_kind)} {id.slice(0, 8)}
          </a>
          <small>{status}</small>
        </div>
      ))}
    </Section>
  );
}
