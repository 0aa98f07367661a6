import { useEffect, useRef, useState } from "react";
import { api, nextPath } from "./client";
import type { Page } from "./types";

type Loaded<T> = { path?: string | null; data?: T; error?: Error };

/** Fetches a path. When the path changes, the last reply stays, marked `stale`, until the next one comes. */
export function useGet<T>(path: string | null, delay = 0) {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    if (!path) return;
    let isCurrent = true;
    const timer = setTimeout(() => {
      api.get<T>(path).then(
        (data) => isCurrent && setLoaded({ path, data }),
        (error) => isCurrent && setLoaded({ path, error }),
      );
    }, delay);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [path, delay]);
  const setData = (change: (data: T) => T) =>
    setLoaded((now) => (now.path === path && now.data ? { path, data: change(now.data) } : now));
  const replace = (data: T) => setLoaded((now) => (now.path === path ? { path, data } : now));
  return { data: loaded.data, error: loaded.error, stale: loaded.path !== path, setData, replace };
}

const joined = <T>(earlier: Page<T>, later: Page<T>) => ({ ...later, results: [...earlier.results, ...later.results] });

/**
 * Fetches a paginated list. `loadMore` is defined while the list has another page. `refresh` reads every page that is
 * shown again, and does so by itself every `refreshMs`, while the list is in view and no dialog is open over it.
 */
export function usePages<T>(path: string, delay = 0, refreshMs = 0) {
  const { data, error, stale, setData, replace } = useGet<Page<T>>(path, delay);
  const next = stale ? null : data?.next;
  // Every change takes a turn. A refresh that has been overtaken is dropped, since it would undo the later change.
  const turn = useRef(0);
  const underWay = useRef(0);

  async function inTurn(load: (isLatest: () => boolean) => Promise<void>) {
    const mine = ++turn.current;
    underWay.current++;
    await load(() => mine === turn.current).finally(() => underWay.current--);
  }
  const loadMore = (link: string) =>
    inTurn(async () => {
      const page = await api.get<Page<T>>(nextPath(path, link));
      setData((now) => (now.next === link ? joined(now, page) : now));
    });
  const refresh = () =>
    inTurn(async (isLatest) => {
      let pages = await api.get<Page<T>>(path);
      while (pages.next && pages.results.length < (data?.results.length ?? 0) && isLatest()) {
        pages = joined(pages, await api.get<Page<T>>(nextPath(path, pages.next)));
      }
      if (isLatest()) replace(pages);
    });
  function setRows(change: (rows: T[]) => T[]) {
    turn.current++;
    setData((now) => ({ ...now, results: change(now.results) }));
  }

  useEffect(() => {
    if (!refreshMs || stale) return;
    const timer = setInterval(() => {
      // If it fails, the rows stay as they are until the next try.
      if (!underWay.current && !document.hidden && !document.querySelector("dialog[open]")) refresh().catch(() => {});
    }, refreshMs);
    return () => clearInterval(timer);
  });
  return { rows: data?.results, error, stale, loadMore: next ? () => loadMore(next) : undefined, refresh, setRows };
}
