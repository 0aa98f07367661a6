import { useRef, useState } from "react";

/** Runs one action at a time: while the promise that it returned is pending, `run` does nothing. */
export function useAction(onError: (error: Error) => void) {
  const [busy, setBusy] = useState(false);
  // State is read only at the next render, which a second event can precede.
  const isRunning = useRef(false);
  function run(action: () => unknown) {
    const result = isRunning.current ? undefined : action();
    if (!(result instanceof Promise)) return;
    isRunning.current = true;
    setBusy(true);
    result.catch(onError).finally(() => {
      isRunning.current = false;
      setBusy(false);
    });
  }
  return { busy, run };
}
