import { ApiError, api } from "../api/client";
import type { Flow } from "../api/types";
import { navigate } from "../ui/navigate";
import { showToast } from "../ui/Toasts";
import { type Draft, draftOf, fileOf, isDirty, updateDraft, useEditor } from "./store";

const { getState: get, setState: set } = useEditor;
let saveInFlight: Promise<boolean> | undefined;

/** Saves the draft, or returns false if someone else has saved meanwhile. A second save waits for the first. */
export function save(): Promise<boolean> {
  if (saveInFlight) return saveInFlight.then((saved) => saved && (!isDirty(get()) || save()));
  saveInFlight = send().finally(() => {
    saveInFlight = undefined;
  });
  return saveInFlight;
}

async function send(): Promise<boolean> {
  const { flow, draft } = get();
  const path = `/flows/${flow.id}` as const;
  try {
    const stored = await api.patch(path, { ...fileOf(draft), version: flow.version });
    set({ flow: stored, saved: draft });
    showToast(`Saved as version ${stored.version}.`);
    return true;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "version_conflict")) throw error;
    set({ conflict: await api.get<Flow>(path) });
    return false;
  }
}

/** Makes a newer version the editor's base, and goes on with the given draft or else with that version. */
export function rebase(theirs: Flow, draft?: Draft) {
  const saved = draftOf(theirs);
  set({ flow: theirs, saved, conflict: undefined });
  updateDraft(draft ?? saved);
}

/** Sets options that make no version. The reply is ignored, because its version may be someone else's. */
export async function setOptions(
  options: Partial<Pick<Flow, "is_active" | "is_tool" | "run_roles" | "title" | "owners">>,
) {
  if (!Object.keys(options).length) return;
  await api.patch(`/flows/${get().flow.id}`, options);
  set({ flow: { ...get().flow, ...options } });
}

/** Leaves the page without the warning about unsaved changes. Call it when the draft is saved elsewhere. */
export function leaveFor(url: string) {
  set({ saved: get().draft });
  return navigate(url);
}
