/** The API's replies, as far as the canvas reads them. flows/shapes.py defines them. */

import type { JsonObject } from "./json";

export type Page<T> = { results: T[]; next: string | null };
export type Me = { user: string; roles: string[] };
export type Problem = { node_id: string | null; severity: "error" | "warning"; message: string };
export type Verdict = { problems: Problem[]; writes: Record<string, string[]> };

export const STATUSES = ["pending", "running", "paused", "completed", "failed", "cancelled"] as const;
export type Status = (typeof STATUSES)[number];
export type NodeStatus = Exclude<Status, "paused"> | "waiting" | "waiting_for_input" | "skipped";

export type FlowFile = { name: string; description: string; flow_data: JsonObject };
export type Version = FlowFile & { version: number; created_by: string | null; created_at: string };
export type Flow = Version & {
  id: string;
  node_count: number;
  is_active: boolean;
  is_tool: boolean;
  run_roles: string[] | null;
  problems: Problem[];
  updated_at: string;
  last_execution?: { id: string; status: Status; created_at: string } | null;
};

export type Schema = {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  examples?: unknown[];
  items?: Schema;
  properties?: Record<string, Schema>;
  patternProperties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  "x-widget"?: string;
};

/** A way out of a node. Null is the ordinary one. */
export type HandleName = string | null;

export type NodeType = {
  type: string;
  category: string;
  keywords: string[];
  summary: string;
  description: string;
  handles: HandleName[];
  handles_from: string | null;
  headline: string[];
  result: string | null;
  accepts_edges: boolean;
  schema: Schema;
};

export type Field = {
  name: string;
  type?: string;
  label?: string;
  description?: string;
  required?: boolean;
  default?: unknown;
  options?: unknown[];
};

export type Question = {
  wait_id: string;
  kind: "input" | "approval";
  execution_id: string;
  flow_name: string;
  node_id: string;
  prompt: string;
  fields: Field[];
  details: JsonObject;
  role: string | null;
  can_answer: boolean;
  expires_at: string | null;
};

/** An event leaves out what is zero. */
export type Usage = { input_tokens?: number; output_tokens?: number; known_cost_usd?: number; unpriced_calls?: number };

export type FlowCost = { executions: number; usage: Usage; nodes: Record<string, Usage> };

export type SavedCase = { id: string; name: string; source: string; content: JsonObject };

export type CaseVerdict = { name: string; passed: boolean; differences: { node_id: string | null; message: string }[] };

export type BriefExecution = {
  id: string;
  flow_id: string | null;
  flow_name: string;
  flow_version: number | null;
  status: Status;
  error: string | null;
  waiting: Question[];
  parent_id: string | null;
  root_id: string;
  origin_id: string | null;
  origin_kind: "retry" | "fork" | null;
  usage: Usage;
  triggered_by: string;
  created_at: string;
  started_at: string | null;
  completed_at: string | null;
  withheld: boolean;
};

export type Execution = BriefExecution & {
  seq: number;
  input: JsonObject;
  state: JsonObject;
  output: JsonObject | null;
  current_node_id: string | null;
  node_states: Record<string, { usage?: Usage }>;
  flow_snapshot: JsonObject;
  derived: { id: string; origin_kind: string; status: Status }[];
};

export type Moment = { state: JsonObject; step_input: JsonObject | null };

/** An entry of the journal. flows/engine/events.py says which event has which data. */
export type Entry = {
  event: string;
  seq: number;
  at: string;
  data: {
    node_id?: string;
    visit?: number;
    attempt?: number;
    handle?: HandleName;
    next?: { node_id: string }[];
    writes?: JsonObject;
    unset?: string[];
    asks_again?: string;
    output?: JsonObject;
    usage?: Usage;
    loop?: JsonObject;
    note?: string;
    error?: string;
    retry_at?: string;
    until?: string;
    wait_id?: string;
    by?: string | null;
    child_id?: string | null;
    index?: number;
    text?: string;
  };
};
