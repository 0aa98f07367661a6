import { useEffect, useState } from "react";
import { getAllPages } from "../api/client";
import { showError } from "../ui/Toasts";

const underWay = new Map<string, Promise<unknown[]>>();

/** Fetches every row of a list, which is undefined until then. Controls that appear together share one request. */
export function useRows<T>(path: string): T[] | undefined {
  const [rows, setRows] = useState<T[]>();
  useEffect(() => {
    const request =
      underWay.get(path) ??
      getAllPages<T>(path)
        .catch((error) => {
          showError(error);
          return [];
        })
        .finally(() => underWay.delete(path));
    underWay.set(path, request);
    void request.then((all) => setRows(all as T[]));
  }, [path]);
  return rows;
}
