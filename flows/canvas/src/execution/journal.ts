/** An execution's events, folded into what the page shows. flows/engine/progress.py is the engine's own fold. */

import type { Entry, NodeStatus } from "../api/types";
import { route } from "../graph/graph";
import { between } from "../ui/words";

/** One try of one visit to a node. */
export type Attempt = { started: Entry; waiting?: Entry; answer?: Entry; ended?: Entry; children: Map<number, Child> };
export type Child = { id?: string | null; finished: boolean; error?: string };

/** A place on the timeline: a node has completed, failed or begun to wait. */
export type Step = { entry: Entry; status: NodeStatus; ms?: number };

/** What a node's card shows. It is replaced, never changed, so that a card can tell when to draw itself. */
export type Mark = { status: NodeStatus; visits: number; ms?: number; text?: string; error?: string };

const ENDINGS = new Set(["flow_completed", "flow_failed", "flow_cancelled"]);
const STREAMED_LETTERS = 4000;

export class Journal {
  readonly entries: Entry[] = [];
  readonly steps: Step[] = [];
  readonly attempts = new Map<string, Attempt[]>();
  readonly marks = new Map<string, Mark>();
  /** The routes of the edges that have fired. */
  readonly taken = new Set<string>();
  ending?: string;
  /** In a retry or a fork, the event that follows those which were taken over. */
  derived?: Entry;

  get seq() {
    return this.entries.at(-1)?.seq ?? 0;
  }

  /** As it stood just after an event. */
  through(seq: number): Journal {
    const earlier = new Journal();
    for (const entry of this.entries) if (entry.seq <= seq) earlier.add(entry);
    return earlier;
  }

  add(entry: Entry) {
    const id = entry.data.node_id;
    if (entry.seq) this.entries.push(entry);
    if (this.ending) return;
    if (ENDINGS.has(entry.event)) this.end(entry.event);
    else if (entry.event === "flow_derived") this.derived = entry;
    else if (id !== undefined) this.addToNode(id, entry);
  }

  private addToNode(id: string, entry: Entry) {
    const { event, data } = entry;
    const attempts = this.attempts.get(id) ?? [];
    if (event === "node_started") {
      attempts.push({ started: entry, children: new Map() });
      this.attempts.set(id, attempts);
      this.marks.set(id, { status: "running", visits: data.visit ?? 1 });
      return;
    }
    const [attempt, mark] = [attempts.at(-1), this.marks.get(id)];
    if (!attempt || !mark) return;
    const update = (changes: Partial<Mark>) => this.marks.set(id, { ...mark, ...changes });
    switch (event) {
      case "node_token":
        return update({ text: ((mark.text ?? "") + data.text).slice(-STREAMED_LETTERS) });
      case "node_waiting": {
        const status = data.wait_id ? "waiting_for_input" : "waiting";
        attempt.waiting = entry;
        this.steps.push({ entry, status });
        return update({ status });
      }
      case "input_received":
      case "wait_expired":
        attempt.answer = entry;
        return update({ status: "running" });
      case "child_started":
      case "child_finished":
        return attempt.children.set(data.index ?? 0, {
          id: data.child_id,
          finished: event === "child_finished",
          error: data.error,
        });
      case "node_completed":
      case "node_failed": {
        const [status, ms] = [
          event === "node_failed" ? "failed" : "completed",
          between(attempt.started.at, entry.at),
        ] as const;
        attempt.ended = entry;
        this.steps.push({ entry, status, ms });
        for (const next of data.next ?? []) this.taken.add(route(id, data.handle ?? null, next.node_id));
        return update({ status: data.loop ? "running" : data.retry_at ? "waiting" : status, ms, error: data.error });
      }
    }
  }

  private end(event: string) {
    this.ending = event;
    for (const [id, mark] of this.marks) {
      if (mark.status !== "completed" && mark.status !== "failed") this.marks.set(id, { ...mark, status: "cancelled" });
    }
  }
}
