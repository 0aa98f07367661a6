import {
  BookOpen,
  Bot,
  Box,
  Braces,
  CircleStop,
  Clock,
  Code,
  FileOutput,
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
  Table,
  UserRound,
  Workflow,
  Wrench,
} from "lucide-react";
import type { NodeType } from "../api/types";

/** An icon is looked up by node type and then by category, so a new type needs no entry here. */
const ICONS = new Map<string | undefined, LucideIcon>(
  Object.entries({
    Start: Play,
    End: CircleStop,
    Fail: OctagonX,
    Switch: Split,
    Loop: Repeat,
    Map: Layers,
    Wait: Clock,
    Code,
    Http: Globe,
    Extract: ScanText,
    Router: Signpost,
    Tool: Wrench,
    Approval: ShieldCheck,
    ReadDocument: FileText,
    ReadTable: Table,
    WriteFile: FileOutput,
    Flow: Workflow,
    Logic: GitBranch,
    Data: Braces,
    People: UserRound,
    Models: Sparkles,
    Agents: Bot,
    Knowledge: BookOpen,
  }),
);

export function NodeTypeIcon({ nodeType }: { nodeType?: NodeType }) {
  const Icon = ICONS.get(nodeType?.type) ?? ICONS.get(nodeType?.category) ?? Box;
  return (
    <span className="q-node-type" data-category={nodeType?.category}>
      <Icon />
    </span>
  );
}
