/** These are the API's types for an execution's failed items, and for cancelling a child. */

import type { Routes } from "../../generated/api";

export type FailedItem = Routes["GET /flows/executions/{id}/failed-items"]["reply"]["results"][number];
export type RetryPreview = Routes["GET /flows/executions/{id}/failed-items/retry-preview"]["reply"];
export type CancelPreview = Routes["GET /flows/executions/{id}/cancel-preview"]["reply"];
