import {
  BookOpen,
  Bot,
  Box,
  Braces,
  CircleStop,
  Clock,
  Code,
  FileText,
  GitBranch,
  Globe,
  Layers,
  type LucideIcon,
  OctagonX,
  Play,
  Repeat,
  ScanText,
  ShieldCheck,
  Signpost,
  Sparkles,
  Split,
  UserRound,
  Workflow,
  Wrench,
} from "lucide-react";
import type { NodeType } from "../api/types";

/** By type, and else by category, so a new type needs no entry. */
const ICONS = new Map<string | undefined, LucideIcon>(
  Object.entries({
    Start: Play,
    End: CircleStop,
    Fail: OctagonX,
    Switch: Split,
    Loop: Repeat,
    Map: Layers,
    Wait: Clock,
    Code: Code,
    Http: Globe,
    Extract: ScanText,
    Router: Signpost,
    Tool: Wrench,
    Approval: ShieldCheck,
    ReadDocument: FileText,
    Flow: Workflow,
    Logic: GitBranch,
    Data: Braces,
    People: UserRound,
    Models: Sparkles,
    Agents: Bot,
    Knowledge: BookOpen,
  }),
);

export function KindIcon({ kind }: { kind?: NodeType }) {
  const Icon = ICONS.get(kind?.type) ?? ICONS.get(kind?.category) ?? Box;
  return (
    <span className="q-kind" data-category={kind?.category}>
      <Icon />
    </span>
  );
}
