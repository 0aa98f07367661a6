import { useEffect } from "react";
import { refresh, save } from "./save";
import { isDeleted, isDirty, useEditor } from "./store";

const PAUSE_MS = 600;
/** A draft is saved this soon after a change, even if the typing never pauses. */
const MAX_WAIT_MS = 5000;
const FIRST_RETRY_MS = 2000;
const LAST_RETRY_MS = 30_000;
const DECISION_POLL_MS = 5000;

const get = useEditor.getState;
const isUnsaved = () => isDirty(get()) || get().typedName !== undefined;

/** A link waits for the save. If that fails, the browser asks before it leaves. */
async function onLinkClick(event: MouseEvent) {
  const link = (event.target as Element).closest?.<HTMLAnchorElement>("a[href]:not([download], [target])");
  if (!link || !isUnsaved() || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await save().catch(() => {});
  if (!document.querySelector("dialog[open]")) location.assign(link.href);
}

function startSaving(): () => void {
  let timer: number | undefined;
  let waitingSince: number | undefined;
  let retryMs = FIRST_RETRY_MS;

  function saveIn(ms: number) {
    clearTimeout(timer);
    timer = setTimeout(saveNow, ms);
  }
  function saveNow() {
    clearTimeout(timer);
    waitingSince = undefined;
    if (isDeleted(get())) return;
    // The bar shows why a save failed.
    save().then(
      () => {
        retryMs = FIRST_RETRY_MS;
      },
      () => {},
    );
  }
  function catchUp() {
    if (document.hidden) saveNow();
    else refresh().catch(() => {});
  }
  function onBeforeUnload(event: BeforeUnloadEvent) {
    if (!isUnsaved()) return;
    saveNow();
    event.preventDefault();
  }

  const unsubscribe = useEditor.subscribe((now, before) => {
    if (now.saveError && now.saveError !== before.saveError) {
      saveIn(retryMs);
      retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
    } else if (now.draft !== before.draft) {
      waitingSince ??= Date.now();
      saveIn(Math.min(PAUSE_MS, waitingSince + MAX_WAIT_MS - Date.now()));
    }
  });
  const poll = setInterval(() => get().stored?.request?.status === "pending" && catchUp(), DECISION_POLL_MS);
  const controller = new AbortController();
  const options = { signal: controller.signal };
  addEventListener("online", saveNow, options);
  addEventListener("beforeunload", onBeforeUnload, options);
  addEventListener("click", onLinkClick, options);
  document.addEventListener("visibilitychange", catchUp, options);
  return () => {
    unsubscribe();
    controller.abort();
    clearTimeout(timer);
    clearInterval(poll);
  };
}

/** Saves the draft whenever the editing pauses, tries again after a failure, and guards it when the page is left. */
export function useAutosave() {
  useEffect(() => (get().readOnly ? undefined : startSaving()), []);
}
