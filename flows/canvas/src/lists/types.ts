import type { Routes } from "../../generated/api";
import type { BriefExecution } from "../api/types";

export type ListedExecution = BriefExecution &
  Pick<Routes["GET /flows/executions"]["reply"]["results"][number], "retried_as">;
export type BulkResult = Routes["POST /flows/executions/retry"]["reply"]["results"][number];
export type Trigger = Routes["GET /flows/{id}/triggers"]["reply"]["results"][number];
