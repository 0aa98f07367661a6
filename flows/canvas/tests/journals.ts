/** These helpers write journals as lists of events, such as `fold(started("a"), completed("a"))`. */

import type { JournalEvent } from "../src/api/types";
import { Journal } from "../src/execution/journal";

export type Written = [name: string, data?: JournalEvent["data"]];

/** Folds the events, which are numbered from 1 and come a second apart. A streamed token has no number. */
export function fold(...events: Written[]): Journal {
  const journal = new Journal();
  for (const [event, data = {}] of events) {
    const seq = journal.seq + 1;
    const stored = event === "node_token" ? {} : { seq, at: new Date(seq * 1000).toISOString() };
    journal.apply({ event, data, ...stored } as JournalEvent);
  }
  return journal;
}

export const about =
  (name: string, defaults: JournalEvent["data"] = {}) =>
  (node_id: string, data: JournalEvent["data"] = {}): Written => [name, { node_id, ...defaults, ...data }];
export const started = about("node_started", { visit: 1, attempt: 1 });
export const completed = about("node_completed", { handle: null });
export const failed = about("node_failed", { handle: null, error: "it broke" });
export const waiting = about("node_waiting");
export const token = about("node_token");
