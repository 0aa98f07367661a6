import { ApiError, api } from "../api/client";
import type { Flow } from "../api/types";
import { tell } from "../ui/Toasts";
import { change, type Draft, draftOf, fileOf, isDirty, useEditor } from "./store";

const { getState: get, setState: set } = useEditor;
let underWay: Promise<boolean> | undefined;

/** False if someone else has saved meanwhile. Two saves at once would clash with each other, so the second waits. */
export function save(): Promise<boolean> {
  if (underWay) return underWay.then((saved) => saved && (!isDirty(get()) || save()));
  underWay = send().finally(() => {
    underWay = undefined;
  });
  return underWay;
}

async function send(): Promise<boolean> {
  const { flow, draft } = get();
  const path = `/flows/${flow.id}` as const;
  try {
    const stored = await api.patch(path, { ...fileOf(draft), version: flow.version });
    set({ flow: stored, saved: draft });
    tell(`Saved as version ${stored.version}.`);
    return true;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "version_conflict")) throw error;
    set({ conflict: await api.get<Flow>(path) });
    return false;
  }
}

/** Go on from a newer version, with this draft. */
export function rebase(theirs: Flow, draft?: Draft) {
  const saved = draftOf(theirs);
  set({ flow: theirs, saved, conflict: undefined });
  change(draft ?? saved);
}

/** These make no version, and apply at once. The reply's version may be someone else's, so it is not taken. */
export async function setOptions(options: Partial<Pick<Flow, "is_active" | "is_tool" | "run_roles">>) {
  await api.patch(`/flows/${get().flow.id}`, options);
  set({ flow: { ...get().flow, ...options } });
}

/** For when the draft is safe elsewhere. */
export function leaveFor(url: string) {
  set({ saved: get().draft });
  location.assign(url);
}
