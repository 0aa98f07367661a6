import { TriangleAlert } from "lucide-react";
import type { ExecutionStatus } from "../api/types";
import { pluralize } from "./format";
import { StatusBadge } from "./Status";
import "../styles/batches.css";

/** Shows an execution's status, and how many of its items failed. One that completed past failures is not green. */
export function OutcomeBadge({ status, failed_items }: { status: ExecutionStatus; failed_items: number }) {
  if (!failed_items) return <StatusBadge status={status} />;
  return (
    <span className="q-badges">
      {status === "completed" ? (
        <span className="badge warning">
          <TriangleAlert /> Completed
        </span>
      ) : (
        <StatusBadge status={status} />
      )}
      <span className="badge danger">{pluralize(failed_items, "item")} failed</span>
    </span>
  );
}
