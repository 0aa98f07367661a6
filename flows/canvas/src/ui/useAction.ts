import { createContext, useContext, useRef, useState } from "react";
import { isLeaving } from "./navigate";

/** A dialog provides the set of its forms' pending actions, and stays open while there are any. */
export const PendingActions = createContext<Set<Promise<unknown>> | undefined>(undefined);

/**
 * Runs one action at a time: `run` does nothing while the promise that it returned is pending, or the page is leaving.
 * A dialog around it stays open meanwhile, since one that was closed and opened again would send its form twice.
 */
export function useAction(onError: (error: Error) => void, { holdsDialog = true } = {}) {
  const [busy, setBusy] = useState(false);
  // State is read only at the next render, which a second event can precede.
  const isRunning = useRef(false);
  const pending = useContext(PendingActions);
  function run(action: () => unknown) {
    const result = isRunning.current || isLeaving() ? undefined : action();
    if (!(result instanceof Promise)) return;
    isRunning.current = true;
    setBusy(true);
    if (holdsDialog) pending?.add(result);
    result.catch(onError).finally(() => {
      isRunning.current = false;
      setBusy(false);
      pending?.delete(result);
    });
  }
  return { busy, run };
}
