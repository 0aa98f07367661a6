/** These say what started an execution, and what cancelled it. */

import { urls } from "../api/client";
import { mayEdit } from "../api/flows";
import { useGet } from "../api/hooks";
import type { Execution, JournalEvent, Me, Page } from "../api/types";
import { END_EVENTS } from "./journal";

const SYSTEM_ADMINISTRATOR = "The system administrator";
const STEP_ENDS = ["node_completed", "node_failed"];

/** Names a trigger, with a link if it still exists and the viewer may open it. */
export function TriggerName({ me, id, name }: { me: Me; id: string | null; name: string }) {
  const { data } = useGet(id && mayEdit(me) ? `/triggers/${id}` : null);
  return data ? <a href={`/triggers/${id}/`}>{name}</a> : name;
}

type Cancelled = Pick<Execution, "id" | "parent_id">;

/** Names who cancelled an execution. The engine names nobody when it cancels a child, so its parent's journal is read. */
export function Canceller({ execution, by }: { execution: Cancelled; by?: string | null }) {
  if (by) return by;
  return execution.parent_id ? (
    <CauseInParent childId={execution.id} parentId={execution.parent_id} />
  ) : (
    SYSTEM_ADMINISTRATOR
  );
}

function CauseInParent({ childId, parentId }: { childId: string; parentId: string }) {
  const { data, error } = useGet<Page<JournalEvent>>(`/flows/executions/${parentId}/events?detail=brief`);
  const cause = data && endOfWait(data.results, childId);
  const isHandedDown = cause?.event === "flow_cancelled" && !cause.data.by;
  const parent = useGet<Execution>(isHandedDown ? `/flows/executions/${parentId}` : null).data;
  const link = <a href={urls.execution(parentId)}>its parent</a>;
  if (!data) return error ? "Not known" : "…";
  if (!cause || (cause.event === "child_finished" && cause.data.key === undefined)) return SYSTEM_ADMINISTRATOR;
  if (cause.event === "flow_cancelled") {
    const who = cause.data.by ?? (parent ? <Canceller execution={parent} /> : "…");
    return (
      <>
        {who}, through {link}
      </>
    );
  }
  return cause.event.endsWith("_failed") ? <>A failure in {link}</> : <>A step of {link} that no longer needed it</>;
}

/** Returns the event at which a parent stopped waiting for a child. */
function endOfWait(events: JournalEvent[], childId: string): JournalEvent | undefined {
  const start = events.findIndex(({ data }) => data.child_id === childId);
  const nodeId = events[start]?.data.node_id;
  return events
    .slice(start + 1)
    .find(
      ({ event, data }) =>
        data.child_id === childId || END_EVENTS.has(event) || (STEP_ENDS.includes(event) && data.node_id === nodeId),
    );
}
