/** `Journal` folds an execution's events into what the page shows, as flows/engine/progress.py does for the engine. */

import type { JournalEvent, NodeStatus, Usage } from "../api/types";
import { edgeKey } from "../graph/graph";
import { elapsedMs } from "../ui/format";
import { Calls } from "./calls";

/** An attempt is one try of one visit to a node. */
export type Attempt = {
  started: JournalEvent;
  waiting?: JournalEvent;
  answer?: JournalEvent;
  ended?: JournalEvent;
  children: Map<number, Child>;
  /** `calls` also holds the calls that earlier attempts of the visit made, but `usages` is this attempt's alone. */
  calls: Calls;
  usages: Usage[];
};
export type Child = { id?: string | null; finished: boolean; failed: boolean; error?: string };

/** A step is a point on the timeline, where a node completed, failed or began to wait. A call is no step. */
export type Step = { event: JournalEvent; status: NodeStatus; ms?: number };

/** A node's state is replaced and never mutated, so that React can tell when to render the node again. */
export type NodeState = { status: NodeStatus; visits: number; ms?: number; text?: string; error?: string };

export const END_EVENTS = new Set(["flow_completed", "flow_failed", "flow_cancelled"]);
const STREAMED_CHARS = 4000;

export class Journal {
  readonly events: JournalEvent[] = [];
  readonly steps: Step[] = [];
  readonly attempts = new Map<string, Attempt[]>();
  readonly nodeStates = new Map<string, NodeState>();
  /** `takenEdges` holds the keys of the edges that have fired. */
  readonly takenEdges = new Set<string>();
  endedBy?: string;
  /** In a retry or a fork, `replayEvent` follows the events that were taken over from the origin. */
  replayEvent?: JournalEvent;

  get seq() {
    return this.events.at(-1)?.seq ?? 0;
  }

  /** Returns the journal as it stood just after the event with this `seq`. */
  upTo(seq: number): Journal {
    const earlier = new Journal();
    for (const event of this.events) if (event.seq <= seq) earlier.apply(event);
    return earlier;
  }

  apply(event: JournalEvent) {
    const id = event.data.node_id;
    if (event.seq) this.events.push(event);
    if (this.endedBy) return;
    if (END_EVENTS.has(event.event)) this.end(event.event);
    else if (event.event === "flow_derived") this.replayEvent = event;
    else if (id !== undefined) this.applyToNode(id, event);
  }

  private applyToNode(id: string, event: JournalEvent) {
    const { event: name, data } = event;
    const attempts = this.attempts.get(id) ?? [];
    const attempt = attempts.at(-1);
    if (name === "node_started") {
      const calls = new Calls(attempt?.started.data.visit === data.visit ? attempt?.calls : undefined);
      calls.interrupt({ keepWaiting: true });
      attempt?.calls.interrupt();
      // A recovery goes on from the calls that were paid for, so their usage moves with them.
      const usages = attempt && !attempt.ended ? attempt.usages.splice(0) : [];
      attempts.push({ started: event, children: new Map(), calls, usages });
      this.attempts.set(id, attempts);
      this.nodeStates.set(id, { status: "running", visits: data.visit ?? 1 });
      return;
    }
    const nodeState = this.nodeStates.get(id);
    if (!attempt || !nodeState) return;
    const update = (changes: Partial<NodeState>) => this.nodeStates.set(id, { ...nodeState, ...changes });
    if (data.usage) attempt.usages.push(data.usage);
    if (attempt.calls.apply(event)) return update({ status: attempt.calls.status });
    if (data.key !== undefined) return;
    switch (name) {
      case "node_token":
        return update({ text: ((nodeState.text ?? "") + data.text).slice(-STREAMED_CHARS) });
      case "node_waiting": {
        const status = data.wait_id ? "waiting_for_input" : "waiting";
        attempt.calls.interrupt();
        attempt.waiting = event;
        attempt.answer = undefined; // it was to an earlier question
        this.steps.push({ event, status });
        return update({ status });
      }
      case "input_received":
      case "wait_expired":
        if (data.wait_id !== attempt.waiting?.data.wait_id) return;
        attempt.answer = event;
        return update({ status: "running" });
      case "child_started":
      case "child_finished":
        return attempt.children.set(data.index ?? 0, {
          id: data.child_id,
          finished: name === "child_finished",
          // A viewer who may not see the error is still sent its code.
          failed: !!(data.error ?? data.code),
          error: data.error,
        });
      case "node_completed":
      case "node_failed": {
        const status = name === "node_failed" ? "failed" : "completed";
        const ms = elapsedMs(attempt.started.at, event.at);
        attempt.calls.interrupt();
        attempt.ended = event;
        this.steps.push({ event, status, ms });
        for (const next of data.next ?? []) this.takenEdges.add(edgeKey(id, data.handle ?? null, next.node_id));
        // A viewer who may not see the data is not sent `loop`, but can tell from the round that the next nodes are in.
        const loopsOn = data.loop || data.next?.some(({ rounds }) => rounds?.includes(`loop:${id}`));
        return update({ status: loopsOn ? "running" : data.retry_at ? "waiting" : status, ms, error: data.error });
      }
    }
  }

  private end(name: string) {
    this.endedBy = name;
    for (const attempts of this.attempts.values()) attempts.at(-1)?.calls.interrupt();
    for (const [id, node] of this.nodeStates) {
      if (!["completed", "failed"].includes(node.status)) this.nodeStates.set(id, { ...node, status: "cancelled" });
    }
  }
}

/** Tells whether a used-up budget is all that an attempt waits for. */
export function waitsForBudget(attempt?: Attempt): boolean {
  const waits = attempt?.calls.all.filter((call) => call.status === "waiting_for_input") ?? [];
  return waits.length > 0 && waits.every((call) => call.waiting?.data.kind === "budget");
}
