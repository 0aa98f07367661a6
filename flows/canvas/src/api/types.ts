/** The API types are named by route, so the server may rename its models. `make api-types` generates `Routes`. */

import type { Routes } from "../../generated/api";
import type { JsonObject } from "./json";

type Reply<Route extends keyof Routes> = Routes[Route]["reply"];
type Row<Route extends keyof Routes> = Reply<Route> extends { results: (infer Item)[] } ? Item : never;
/** `Narrow` gives exact types to fields that the schema leaves loose. Each must exist in `T` and fit it. */
type Narrow<T, Fields extends { [Key in keyof Fields]: Key extends keyof T ? T[Key] : never }> = Omit<T, keyof Fields> &
  Fields;

export type Page<T> = Omit<Reply<"GET /flows">, "results"> & { results: T[] };
export type Me = Reply<"GET /me">;
export type ModelChoices = Reply<"GET /models">;
export type Flow = Reply<"GET /flows/{id}"> & Partial<Pick<Row<"GET /flows">, "last_execution" | "has_draft">>;
/** With `detail=brief`, the list of flows leaves out the graphs. */
export type BriefFlow = Omit<Flow, "flow_data">;
export type StoredDraft = Reply<"GET /flows/{id}/draft">;
export type ReplacedDraft = Row<"GET /flows/{id}/draft/replaced">;
export type PublishPreview = Reply<"POST /flows/{id}/publish/preview">;
export type FlowFile = Omit<Row<"GET /flows/examples">, "format">;
export type FlowCost = Reply<"GET /flows/{id}/cost">;
export type Dependents = Row<"GET /flows/{id}/dependents">;
export type Version = Row<"GET /flows/{id}/versions">;
export type Validation = Omit<Reply<"POST /flows/validate">, "valid">;
export type Problem = Validation["problems"][number];
export type Trial = Reply<"GET /flows/trials/{id}">;
export type TrialPreview = Reply<"POST /flows/{id}/trials/preview">;
export type RenderedTemplate = TrialPreview["templates"][number];
export type SavedCase = Row<"GET /flows/{id}/cases">;
export type CaseResult = Row<"POST /flows/{id}/test">;
export type NodeType = Narrow<Row<"GET /flows/node-types">, { schema: JsonSchema }>;
export type Approval = Reply<"GET /approvals/{id}">;
export type Tool = Row<"GET /tools">;
export type Named = Pick<Row<"GET /flows" | "GET /connections" | "GET /tools" | "GET /agents">, "name">;
export type StateAtEvent = Pick<Reply<"GET /flows/executions/{id}/state">, "state" | "step_input">;
export type JournalEvent = Narrow<Row<"GET /flows/executions/{id}/events">, { data: EventData }>;
export type Question = Narrow<BriefExecution["waiting"][number], { fields: Field[] }>;
/** An event leaves out the figures that are zero. */
export type Usage = Partial<FlowCost["usage"]>;

/** The schema describes only the full rows of the listing, and `detail=brief` leaves these fields out. */
type FullRowKey = "seq" | "input" | "state" | "output" | "node_states" | "execution_queue" | "current_node_id";
export type BriefExecution = Omit<Row<"GET /flows/executions">, FullRowKey>;
export type Execution = Narrow<
  Reply<"GET /flows/executions/{id}">,
  { waiting: Question[]; node_states: Record<string, { usage?: Usage }>; flow_snapshot: JsonObject }
>;

export type ExecutionStatus = BriefExecution["status"];
export type NodeStatus = Exclude<ExecutionStatus, "paused"> | "waiting" | "waiting_for_input" | "skipped";

/** A handle is an exit of a node. Null names the ordinary one. */
export type HandleName = NodeType["handles"][number];

// The schema leaves everything below as free JSON.

export type JsonSchema = {
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  anyOf?: JsonSchema[];
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  examples?: unknown[];
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  patternProperties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  required?: string[];
  "x-widget"?: string;
  /** In a list of fields, the type of one that is written as its name alone. */
  "x-name-alone"?: string;
  /** In a field, the type that this key applies to. */
  "x-for-type"?: string;
  /** In an expression, text such as `order-id` is one key of state. */
  "x-key-alone"?: boolean;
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

/** flows/engine/events.py says which event has which of these fields. */
type EventData = {
  node_id?: string;
  visit?: number;
  attempt?: number;
  handle?: HandleName;
  next?: { node_id: string; rounds?: string[] }[];
  writes?: JsonObject;
  unset?: string[];
  asks_again?: string;
  failed_items?: number;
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
  kind?: string;
  prompt?: string;
  details?: unknown;
  input?: JsonObject;
  key?: string;
  digest?: string;
  about?: JsonObject;
  before_edit?: boolean;
  seconds?: number;
  result?: unknown;
  summary?: unknown;
  code?: string;
};
