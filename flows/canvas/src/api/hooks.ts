import { useEffect, useState } from "react";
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
  return { data: loaded.data, error: loaded.error, stale: loaded.path !== path, setData };
}

/** Fetches a paginated list. `loadMore` is defined while the list has another page. */
export function usePages<T>(path: string, delay = 0) {
  const { data, error, stale, setData } = useGet<Page<T>>(path, delay);
  const next = stale ? null : data?.next;
  const loadMore = async (link: string) => {
    const page = await api.get<Page<T>>(nextPath(path, link));
    setData((now) => (now.next === link ? { ...page, results: [...now.results, ...page.results] } : now));
  };
  return {
    rows: data?.results,
    error,
    loadMore: next ? () => loadMore(next) : undefined,
    setRows: (change: (rows: T[]) => T[]) => setData((now) => ({ ...now, results: change(now.results) })),
  };
}
