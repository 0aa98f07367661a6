import { useEffect, useState } from "react";
import { getAllPages } from "../api/client";
import { showError } from "../ui/Toasts";

const underWay = new Map<string, Promise<unknown[] | undefined>>();

/** Fetches every row of a list. Controls that appear together, as a Tool's do, share one request. */
export function useRows<T>(path: string): T[] | undefined {
  const [rows, setRows] = useState<T[]>();
  useEffect(() => {
    const request =
      underWay.get(path) ??
      getAllPages<T>(path)
        .catch((error) => void showError(error))
        .finally(() => underWay.delete(path));
    underWay.set(path, request);
    void request.then((all) => setRows(all as T[] | undefined));
  }, [path]);
  return rows;
}
