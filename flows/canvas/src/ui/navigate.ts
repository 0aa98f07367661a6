/** The page is not told when someone stops a load, so it is given back after this long. */
const PATIENCE_MS = 15_000;

let leaving: Promise<void> | undefined;

/** Tells whether `navigate` is loading the next page. This one stays in view meanwhile, and must not act again. */
export const isLeaving = () => leaving !== undefined;

/**
 * Opens the page that an action has led to. Await it in the action, which then stays pending while that page loads.
 * It resolves only if this page is in use again: after Back, or when the load was stopped.
 */
export function navigate(url: string): Promise<void> {
  leaving ??= new Promise((resolve) => {
    const timer = setTimeout(stay, PATIENCE_MS);
    function stay() {
      clearTimeout(timer);
      removeEventListener("pageshow", stay);
      leaving = undefined;
      resolve();
    }
    addEventListener("pageshow", stay);
  });
  location.assign(url);
  return leaving;
}
