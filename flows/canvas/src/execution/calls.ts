/** `Calls` folds the recorded calls of one attempt, as flows/engine/call_history.py does for the engine. */

import type { JournalEvent, NodeStatus } from "../api/types";
import { elapsedMs } from "../ui/format";

/** A call is replaced and never mutated, so that React can tell when to render it again. */
export type Call = {
  key: string;
  /** A call is `cancelled` if its worker was lost, or its step ended, before it did. */
  status: NodeStatus;
  started: JournalEvent;
  waiting?: JournalEvent;
  /** `answer` is the event that settled the call's question: its answer or its expiry. */
  answer?: JournalEvent;
  /** `child` is the latest event about the child execution that the call runs. */
  child?: JournalEvent;
  ended?: JournalEvent;
};

export class Calls {
  private readonly byKey: Map<string, Call>;
  /** The unfinished calls are also kept apart, so that an event costs the same however many have ended. */
  private readonly open: Map<string, Call>;

  /** A later attempt of a visit goes on from the calls of the earlier one. */
  constructor(earlier?: Calls) {
    this.byKey = new Map(earlier?.byKey);
    this.open = new Map(earlier?.open);
  }

  /** Lists the calls in the order in which they started. */
  get all(): Call[] {
    return [...this.byKey.values()];
  }

  /** The status of a step, going by its calls. It waits only if all its unfinished calls do. */
  get status(): NodeStatus {
    const statuses = new Set([...this.open.values()].map((call) => call.status));
    if (!statuses.size || statuses.has("running")) return "running";
    return statuses.has("waiting_for_input") ? "waiting_for_input" : "waiting";
  }

  /** Applies an event of the node, and tells whether it was about one of these calls. */
  apply(event: JournalEvent): boolean {
    const { key, wait_id } = event.data;
    if (event.event === "call_started" && key !== undefined) {
      this.forget(key);
      this.put({ key, status: "running", started: event });
      return true;
    }
    const call = key === undefined ? wait_id && this.askedBy(wait_id) : this.byKey.get(key);
    const changes = call && changesFrom(event);
    if (changes) this.put({ ...call, ...changes });
    return !!changes;
  }

  /** Cancels the unfinished calls. Those that wait outlive a lost worker, so a recovery keeps them. */
  interrupt({ keepWaiting = false } = {}) {
    for (const call of this.open.values()) {
      if (!(keepWaiting && call.waiting)) this.put({ ...call, status: "cancelled" });
    }
  }

  private askedBy(waitId: string) {
    return [...this.open.values()].find((call) => call.waiting?.data.wait_id === waitId);
  }

  private put(call: Call) {
    this.byKey.set(call.key, call);
    if (call.ended || call.status === "cancelled") this.open.delete(call.key);
    else this.open.set(call.key, call);
  }

  /** Forgets a call that starts again, and those from before an edit that followed it and so may rest on it. */
  private forget(key: string) {
    const endedAt = this.byKey.get(key)?.ended?.seq;
    this.byKey.delete(key);
    if (endedAt === undefined) return;
    for (const { key, started } of this.byKey.values()) {
      if (started.data.before_edit && started.seq > endedAt) this.byKey.delete(key);
    }
  }
}

/** A quick call's start is committed with its end, so their times say how long it took only if it waited. */
export function durationMs(started: JournalEvent, ended: JournalEvent): number {
  const { seconds } = ended.data;
  return typeof seconds === "number" ? seconds * 1000 : elapsedMs(started.at, ended.at);
}

function changesFrom(event: JournalEvent): Partial<Call> | undefined {
  switch (event.event) {
    case "node_waiting":
      return { waiting: event, status: event.data.wait_id ? "waiting_for_input" : "waiting" };
    case "input_received":
    case "wait_expired":
      return { answer: event, status: "running" };
    case "child_started":
    case "child_finished":
      return { child: event };
    case "call_completed":
      return { ended: event, status: "completed" };
    case "call_failed":
      return { ended: event, status: "failed" };
  }
}
