import { useState } from "react";

/** A search is sent once its box has been left alone for this long. */
export const TYPING_MS = 150;

/** Keeps a filter in the URL, so that a filtered list can be linked to and returned to. */
export function useFilter(name: string) {
  const [value, setValue] = useState(() => new URLSearchParams(location.search).get(name) ?? "");
  function set(next: string) {
    const url = new URL(location.href);
    if (next) url.searchParams.set(name, next);
    else url.searchParams.delete(name);
    history.replaceState(null, "", url);
    setValue(next);
  }
  return [value, set] as const;
}
