import { create } from "zustand";
import { ApiError, api } from "../api/client";
import { parse } from "../api/json";
import type { Entry, Execution, Page } from "../api/types";
import type { Graph } from "../graph/graph";
import { placed } from "../graph/layout";
import { refreshTopbar } from "../ui/topbar";
import { Journal } from "./journal";

type Watched = {
  execution: Execution;
  graph: Graph;
  journal: Journal;
  /** The journal grows in place, and this counts the batches. */
  batches: number;
  /** The step that the timeline stands at, and the journal up to it. Without it the page shows the present. */
  rewound?: { step: number; journal: Journal };
  inspected?: string;
  /** Why the page may be behind. */
  trouble?: string;
};

const BATCH_MS = 60;
const RETRY_MS = [500, 1000, 2000, 5000];
const CHILD_POLL_MS = 3000;
/** After these the execution's status, questions or tokens may be different. */
const NEWS = /^(flow_|node_waiting|input_received|wait_expired|done)/;

/** Empty until `watch`, which comes before anything is drawn. */
export const useWatched = create(() => ({}) as Watched);
const { getState: get, setState: set } = useWatched;

export const shownJournal = (state: Watched) => state.rewound?.journal ?? state.journal;

export function rewind(step?: number) {
  const { journal } = get();
  const seq = step === undefined ? undefined : journal.steps[step]?.entry.seq;
  set({ rewound: step === undefined || !seq ? undefined : { step, journal: journal.through(seq) } });
}

const waits = (execution: Execution) => execution.waiting.map((question) => question.wait_id).join();

let reading: Promise<void> = Promise.resolve();
let queued = false;

/** Reads the execution again. Reads go one at a time, so an older reply never replaces a newer. */
export function refresh(): Promise<void> {
  if (queued) return reading;
  queued = true;
  reading = reading.then(async () => {
    queued = false;
    try {
      const before = get().execution;
      const execution = await api.get<Execution>(`/flows/executions/${before.id}`);
      set({ execution, trouble: undefined });
      if (waits(execution) !== waits(before)) await refreshTopbar().catch(console.warn);
    } catch (error) {
      const passing = error instanceof ApiError && ["unreachable", "internal"].includes(error.code);
      set({ trouble: passing ? "Reconnecting…" : (error as Error).message });
    }
  });
  return reading;
}

export async function watch(execution: Execution) {
  const journal = new Journal();
  // The past comes much faster in one reply than as a message for each event.
  const past = await api.get<Page<Entry>>(`/flows/executions/${execution.id}/events`);
  for (const entry of past.results) journal.add(entry);
  set({ execution, journal, graph: placed(execution.flow_snapshot), batches: 0 });
  if (journal.seq > execution.seq) void refresh();
  if (!journal.ending) follow(execution.id, journal, 0);
  // A child's question makes no event in its parent while the parent's other branches run.
  setInterval(() => {
    const waitsForChild = [...journal.marks.values()].some((mark) => mark.status === "waiting");
    if (get().trouble || (waitsForChild && !document.hidden)) void refresh();
  }, CHILD_POLL_MS);
}

function follow(id: string, journal: Journal, failures: number) {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/ws/executions/${id}?after=${journal.seq}`);
  let batch: number | undefined;
  let hasNews = false;
  socket.onopen = () => {
    if (failures) void refresh();
    failures = 0;
  };
  socket.onmessage = ({ data }) => {
    const entry = parse(data) as Entry;
    journal.add(entry);
    hasNews ||= NEWS.test(entry.event) && !(entry.seq <= get().execution.seq);
    if (batch) return;
    batch = setTimeout(() => {
      if (hasNews) void refresh();
      [batch, hasNews] = [undefined, false];
      set({ batches: get().batches + 1 });
    }, BATCH_MS);
  };
  socket.onclose = () => {
    if (journal.ending) return;
    set({ trouble: get().trouble ?? "Reconnecting…" });
    setTimeout(() => follow(id, journal, failures + 1), RETRY_MS[failures] ?? RETRY_MS.at(-1));
  };
}
