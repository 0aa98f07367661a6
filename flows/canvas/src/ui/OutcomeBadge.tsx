import type { ExecutionStatus } from "../api/types";
import { StatusBadge } from "./Status";

/** Shows an execution's status, and how many of its items failed. */
export function OutcomeBadge({ status, failed_items }: { status: ExecutionStatus; failed_items: number }) {
  return (
    <>
      <StatusBadge status={status} />
      {failed_items > 0 && <span className="badge warning">{failed_items} failed</span>}
    </>
  );
}
