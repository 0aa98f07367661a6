import { create } from "zustand";
import { ApiError, api } from "../api/client";
import { parse } from "../api/json";
import type { Execution, JournalEvent, Page } from "../api/types";
import type { Graph } from "../graph/graph";
import { readAndLayOut } from "../graph/layout";
import { refreshTopbar } from "../ui/topbar";
import { Journal } from "./journal";

type ExecutionState = {
  execution: Execution;
  graph: Graph;
  journal: Journal;
  /** The journal grows in place, so `batches` counts the batches of events to make React render again. */
  batches: number;
  /** `rewound` holds the timeline's step and the journal up to it. Without it the page shows the present. */
  rewound?: { step: number; journal: Journal };
  inspected?: string;
  /** `syncError` says why the page may be behind the server. */
  syncError?: string;
};

const BATCH_MS = 60;
const RETRY_MS = [500, 1000, 2000, 5000];
const POLL_MS = 3000;
/** These events may change the execution's status, questions or usage, so it is read again after them. */
const REFRESH_EVENTS = /^(flow_|node_waiting|input_received|wait_expired|done)/;

/** The store is empty until `openExecution` fills it, which happens before the first render. */
export const useExecution = create(() => ({}) as ExecutionState);
const { getState: get, setState: set } = useExecution;

export const shownJournal = (state: ExecutionState) => state.rewound?.journal ?? state.journal;

export function rewind(step?: number) {
  const { journal } = get();
  const seq = step === undefined ? undefined : journal.steps[step]?.event.seq;
  set({ rewound: step === undefined || !seq ? undefined : { step, journal: journal.upTo(seq) } });
}

const waitIds = (execution: Execution) => execution.waiting.map((question) => question.wait_id).join();

let refreshing: Promise<void> = Promise.resolve();
let queued = false;

/** Reads the execution again. Reads go one at a time, so an older reply never replaces a newer. */
export function refresh(): Promise<void> {
  if (queued) return refreshing;
  queued = true;
  refreshing = refreshing.then(async () => {
    queued = false;
    try {
      const before = get().execution;
      const execution = await api.get<Execution>(`/flows/executions/${before.id}`);
      set({ execution, syncError: undefined });
      if (waitIds(execution) !== waitIds(before)) await refreshTopbar().catch(console.warn);
    } catch (error) {
      const isTransient =
        error instanceof ApiError && ["unreachable", "internal", "database_unavailable"].includes(error.code);
      set({ syncError: isTransient ? "Reconnecting…" : (error as Error).message });
    }
  });
  return refreshing;
}

export async function openExecution(execution: Execution) {
  const journal = new Journal();
  // Past events come much faster in one reply than as one WebSocket message each.
  const past = await api.get<Page<JournalEvent>>(`/flows/executions/${execution.id}/events?detail=brief`);
  for (const event of past.results) journal.apply(event);
  set({ execution, journal, graph: readAndLayOut(execution.flow_snapshot), batches: 0 });
  if (journal.seq > execution.seq) void refresh();
  if (!journal.endedBy) subscribe(execution.id, journal, 0);
  // A child's question makes no event in its parent while the parent's other branches run. Nor does a worker
  // that leaves the execution for want of a node type.
  let seenSeq = journal.seq;
  setInterval(() => {
    const waitsForChild = [...journal.nodeStates.values()].some((nodeState) => nodeState.status === "waiting");
    const isQuiet = !journal.endedBy && journal.seq === seenSeq;
    seenSeq = journal.seq;
    if (get().syncError || ((waitsForChild || isQuiet) && !document.hidden)) void refresh();
  }, POLL_MS);
}

function subscribe(id: string, journal: Journal, failures: number) {
  const origin = location.origin.replace(/^http/, "ws");
  const socket = new WebSocket(`${origin}/ws/executions/${id}?detail=brief&after=${journal.seq}`);
  let batch: number | undefined;
  let needsRefresh = false;
  socket.onopen = () => {
    if (failures) void refresh();
    failures = 0;
  };
  socket.onmessage = ({ data }) => {
    const event = parse(data) as JournalEvent;
    journal.apply(event);
    needsRefresh ||= REFRESH_EVENTS.test(event.event) && !(event.seq <= get().execution.seq);
    if (batch) return;
    batch = setTimeout(() => {
      if (needsRefresh) void refresh();
      [batch, needsRefresh] = [undefined, false];
      set({ batches: get().batches + 1 });
    }, BATCH_MS);
  };
  socket.onclose = () => {
    if (journal.endedBy) return;
    set({ syncError: get().syncError ?? "Reconnecting…" });
    setTimeout(() => subscribe(id, journal, failures + 1), RETRY_MS[failures] ?? RETRY_MS.at(-1));
  };
}
