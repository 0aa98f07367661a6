import { urls } from "../api/client";
import { labelOf } from "../graph/graph";
import { Notice } from "../ui/Notice";
import { StatusIcon } from "../ui/Status";
import { count, sentence } from "../ui/words";
import { Section } from "./facts";
import { useWatched } from "./store";

/** Where a retry or a fork came from. */
export function Origin() {
  const { execution, journal, graph } = useWatched();
  const { origin_id, origin_kind } = execution;
  if (!origin_kind) return null;
  const mark = journal.derived;
  const taken = journal.steps.filter(({ entry, status }) => entry.seq < (mark?.seq ?? 0) && !status.startsWith("wait"));
  const edited = [...Object.keys(mark?.data.writes ?? {}), ...(mark?.data.unset ?? [])];
  const signed = graph.nodes.find((node) => node.id === mark?.data.asks_again);
  return (
    <Notice>
      <span>
        A {origin_kind} of{" "}
        {origin_id ? <a href={urls.execution(origin_id)}>another execution</a> : "a deleted execution"}
        {mark?.data.by && `, by ${mark.data.by}`}. It took over {count(taken.length, "step")}.
        {edited.length > 0 && ` Edited: ${edited.join(", ")}.`}
        {signed && ` It started before “${labelOf(signed)}”, since a sign-off covers only what was signed.`}
      </span>
    </Notice>
  );
}

export function Derived() {
  const derived = useWatched((state) => state.execution.derived);
  if (!derived.length) return null;
  return (
    <Section title="Retries and forks">
      {derived.map(({ id, origin_kind, status }) => (
        <div key={id} className="q-child">
          <StatusIcon status={status} />
          <a href={urls.execution(id)}>
            {sentence(origin_kind)} {id.slice(0, 8)}
          </a>
          <small>{status}</small>
        </div>
      ))}
    </Section>
  );
}
