import type { Me } from "../api/types";
import { Alert } from "../ui/Alert";
import { useExecution } from "./store";

export function FailedItems(_: { me: Me }) {
  const count = useExecution((state) => state.execution.failed_items);
  return count > 0 && <Alert tone="error">Failed items: {count}</Alert>;
}
