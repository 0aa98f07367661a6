import { Ban, Check, CircleDashed, Clock, Hand, LoaderCircle, type LucideIcon, Minus, X } from "lucide-react";
import type { ExecutionStatus, NodeStatus } from "../api/types";
import { humanize } from "./format";

type Props = { status: ExecutionStatus | NodeStatus };

const ICONS: Record<Props["status"], LucideIcon> = {
  pending: CircleDashed,
  running: LoaderCircle,
  paused: Hand,
  waiting_for_input: Hand,
  waiting: Clock,
  completed: Check,
  failed: X,
  cancelled: Ban,
  skipped: Minus,
};

export function StatusIcon({ status }: Props) {
  const Icon = ICONS[status];
  return <Icon className="q-status-icon" data-status={status} role="img" aria-label={humanize(status)} />;
}

export function StatusBadge({ status }: Props) {
  const Icon = ICONS[status];
  return (
    <span className={`badge ${status === "waiting_for_input" ? "paused" : status}`}>
      <Icon className="q-status-icon" data-status={status} />
      {humanize(status)}
    </span>
  );
}
