/** This module keeps the editor's draft and the server's in step. */

import { deepEqual } from "fast-equals";
import { ApiError, api, urls } from "../api/client";
import { createFlow } from "../api/flows";
import type { Flow, StoredDraft } from "../api/types";
import { type Graph, writeGraph } from "../graph/graph";
import { navigate } from "../ui/navigate";
import { showAlert, showToast } from "../ui/Toasts";
import { merge, pathAfterMerge } from "./merge";
import { draftOf, fileOf, type Incoming, isDeleted, isDirty, showMerged, updateDraft, useEditor } from "./store";

const { getState: get, setState: set } = useEditor;
let lastTurn: Promise<unknown> = Promise.resolve();
/** These graphs were sent, and no reply came. The server may hold one of them, which is then no colleague's work. */
let unconfirmed: Graph[] = [];

/** Runs the editor's requests one after another, so that no reply describes an older draft than the one before it. */
export function inTurn<T>(request: () => Promise<T>): Promise<T> {
  const turn = lastTurn.then(request);
  lastTurn = turn.catch(() => {});
  return turn;
}

/** Saves the draft, merged with whatever others have saved. It returns false if their changes overlap with it. */
export const save = () =>
  inTurn(async () => {
    try {
      let isSent = false;
      while (!isSent && !get().conflict && isDirty(get())) isSent = await send();
      if (!isDeleted(get())) set({ saveError: undefined });
      return !get().conflict;
    } catch (error) {
      set({ saveError: error as ApiError });
      throw error;
    }
  });

/** Returns false if the server had a newer draft, which it then takes in. */
async function send(): Promise<boolean> {
  const { flow, draft, stored, mergedVersion } = get();
  // The canvas gives positions to nodes that have none, which alone must not make a draft.
  const flow_data = deepEqual(draft, draftOf(flow)) ? flow.flow_data : writeGraph(draft.graph);
  const body = { flow_data, revision: stored?.revision, base_version: mergedVersion };
  try {
    const reply = await api.put(`/flows/${flow.id}/draft`, body);
    unconfirmed = [];
    set({ stored: reply, saved: draft, mergedVersion: undefined });
    if (reply.version !== flow.version) await pull();
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.code === "draft_conflict") return pull().then(() => false);
    if (!unconfirmed.includes(draft.graph)) unconfirmed.push(draft.graph);
    throw error;
  }
}

/** Reads the flow and its draft again, and takes in what others have done. Call it in a turn. */
export async function pull() {
  const path = `/flows/${get().flow.id}`;
  const [flow, stored] = await Promise.all([api.get<Flow>(path), api.get<StoredDraft>(`${path}/draft`)]).catch(
    (error) => {
      if (error.code === "not_found") set({ saveError: error });
      throw error;
    },
  );
  set({ flow });
  if (get().conflict) return;
  if (stored.revision === get().stored?.revision) return set({ stored });
  const theirs = draftOf(stored).graph;
  const base = unconfirmed.find((sent) => deepEqual(sent, theirs)) ?? get().saved.graph;
  unconfirmed = [];
  takeIn({ base, theirs, stored });
}

export const refresh = () => inTurn(pull);

/** Makes the page and the server hold the same draft. It returns false if the person must first settle a conflict. */
export const synchronize = () => refresh().then(save);

export const authorOf = ({ stored, publishedAs }: Incoming) =>
  publishedAs ? `version ${publishedAs}` : (stored.has_changes && stored.updated_by) || "someone else";

function takeIn(incoming: Incoming) {
  const { base, theirs, stored } = incoming;
  const isNewVersion = stored.version !== get().stored?.version;
  if (merge({ base, mine: get().draft.graph, theirs }).overlaps.length) return set({ conflict: incoming });
  settle(incoming, "mine");
  if (deepEqual(base, theirs)) return;
  if (stored.has_changes) showToast(`The changes of ${authorOf(incoming)} were merged in.`);
  else if (isNewVersion) showToast(`Version ${stored.version} was published, and merged in.`);
  else showAlert(`Someone else took the draft back to version ${stored.version}. Versions keeps a discarded draft.`);
}

/** Merges the incoming changes into the draft. Where they overlap with it, one side's are kept. */
export function settle({ base, theirs, stored, publishedAs }: Incoming, keep: "mine" | "theirs") {
  const sides = { base, mine: get().draft.graph, theirs };
  showMerged(
    merge(sides, keep).graph,
    (path) => pathAfterMerge(sides, path),
    (mine) => merge({ base, mine, theirs }, "theirs").graph,
  );
  set({
    conflict: undefined,
    ...(publishedAs ? { mergedVersion: publishedAs } : { stored, saved: { graph: theirs } }),
  });
}

/** Merges the version that was published under the draft into it. */
export async function mergePublished() {
  if (!(await synchronize())) return;
  const { flow, stored } = get();
  if (!stored?.base_flow_data) return;
  const base = draftOf({ flow_data: stored.base_flow_data }).graph;
  takeIn({ base, theirs: draftOf(flow).graph, stored, publishedAs: flow.version });
  await save();
}

/** Goes back to the published graph. Undo brings the draft back. */
export const discard = () =>
  inTurn(async () => {
    const { flow, stored } = get();
    const path = `/flows/${flow.id}/draft?revision=${stored?.revision}` as `/flows/${string}/draft`;
    const reply = await api.delete(path).catch(async (error) => {
      await pull();
      throw error;
    });
    const saved = draftOf(reply);
    set({ stored: reply, saved, mergedVersion: undefined, conflict: undefined });
    updateDraft(saved);
  });

type Settings = "name" | "description" | "is_active" | "is_tool" | "run_roles" | "title" | "owners";
export type SettingChanges = Partial<Pick<Flow, Settings | "requires_approval">>;

/** Sends the settings that were changed, and nothing else. Call it in a turn. */
export async function sendSettings(changes: SettingChanges) {
  if (!Object.keys(changes).length) return;
  await api.patch(`/flows/${get().flow.id}`, changes);
  await pull();
}

export const changeSettings = (changes: SettingChanges) => inTurn(() => sendSettings(changes));

/** Makes a new flow of the draft, and opens it. */
export async function saveCopy() {
  const { flow, draft } = get();
  const { is_active, run_roles, is_tool, title, owners } = flow;
  const copy = await createFlow({ ...fileOf(draft), is_active, run_roles, is_tool, title, owners });
  // The draft is safe now, so leaving needs no warning.
  set({ saved: draft, mergedVersion: undefined, typedName: undefined });
  await navigate(urls.flow(copy.id));
}
