import { useEffect, useState } from "react";
import { api, nextPath } from "../api/client";
import type { Page } from "../api/types";

type Loaded<T> = { path?: string | null; data?: T; error?: Error };

/** The reply at a path. The last one stays, as `stale`, until the next has come. */
export function useGet<T>(path: string | null, delay = 0) {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    if (!path) return;
    let wanted = true;
    const timer = setTimeout(() => {
      api.get<T>(path).then(
        (data) => wanted && setLoaded({ path, data }),
        (error) => wanted && setLoaded({ path, error }),
      );
    }, delay);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, delay]);
  const setData = (change: (data: T) => T) =>
    setLoaded((now) => (now.path === path && now.data ? { path, data: change(now.data) } : now));
  return { data: loaded.data, error: loaded.error, stale: loaded.path !== path, setData };
}

/** A listing. `more` is there while it has another page. */
export function usePages<T>(path: string, delay = 0) {
  const { data, error, stale, setData } = useGet<Page<T>>(path, delay);
  const next = stale ? null : data?.next;
  const more = async (link: string) => {
    const page = await api.get<Page<T>>(nextPath(path, link));
    setData((now) => (now.next === link ? { ...page, results: [...now.results, ...page.results] } : now));
  };
  return {
    rows: data?.results,
    error,
    more: next ? () => more(next) : undefined,
    setRows: (change: (rows: T[]) => T[]) => setData((now) => ({ ...now, results: change(now.results) })),
  };
}
