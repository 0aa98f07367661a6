/** This module says how a recorded call reads to a person. Any node may describe its calls, so no shape is assumed. */

import { asObject, asText, type JsonObject } from "../api/json";
import type { NodeStatus } from "../api/types";
import { humanize } from "../ui/format";
import type { Call } from "./calls";

const aboutOf = (call: Call): JsonObject => asObject(call.started.data.about);
const textOf = (value: unknown) => asText(value ?? "");

/** Tells whether the viewer was sent only the call's progress, with a digest in place of its key. */
export const isWithheld = ({ key, started: { data } }: Call) =>
  !data.about && !data.digest && /^[0-9a-f]{16}$/.test(key);

/** Leaves out a node's bookkeeping, unless it failed. */
export const listed = (calls: Call[]) => calls.filter((call) => !aboutOf(call).hidden || call.status === "failed");

const isOpen = (call: Call) => !call.ended && call.status !== "cancelled";

/** Picks the calls for a card, in their order: the latest, but an unfinished one before any that has ended. */
export function latest(calls: Call[], count: number): Call[] {
  const picked = [...calls.filter((call) => !isOpen(call)), ...calls.filter(isOpen)].slice(-count);
  return picked.sort((a, b) => a.started.seq - b.started.seq);
}

export type CallSummary = {
  title: string;
  target: string;
  agent: string;
  note: string;
  isTurn: boolean;
  /** `status` is how the call turned out. One that completed with a rejection or a failed child did not go well. */
  status: NodeStatus;
  /** `outcome` puts a wait's state into words, such as "Approved by ann". */
  outcome: string;
  comment: string;
  error: string;
  input: unknown;
  result: unknown;
};

export function summarize(call: Call): CallSummary {
  const about = aboutOf(call);
  const { summary, result, error, code, note } = call.ended?.data ?? {};
  // An agent that does not wait for approvals only files its request.
  const isFiled = about.name === "request_approval" && call.status === "completed" && !call.waiting;
  return {
    title: titleOf(call),
    target: textOf(about.target),
    agent: textOf(about.agent),
    note: [textOf(about.note), textOf(note)].filter(Boolean).join("; "),
    isTurn: about.kind === "model",
    status: call.status,
    outcome: call.status === "cancelled" ? "Interrupted" : isFiled ? "Requested" : "",
    comment: "",
    error: error ?? humanize(code ?? ""),
    input: about.name ? about.input : call.started.data.about,
    // The result of a call that describes itself is for replay, and may be bulky or sealed.
    result: summary ?? (call.started.data.about || call.waiting ? undefined : result),
    ...(call.child ? ofChild(call) : call.waiting?.data.wait_id ? ofQuestion(call) : undefined),
  };
}

function titleOf(call: Call): string {
  const about = aboutOf(call);
  const [name, tool] = [textOf(about.name), textOf(about.tool)];
  const isApproval = name === "request_approval" || call.waiting?.data.kind === "approval";
  if (isWithheld(call)) return isApproval ? "Approval" : call.waiting?.data.wait_id ? "Question" : "Call";
  if (name === "ask_person") return "Ask a person";
  if (tool) return isApproval ? `${tool} approval` : tool;
  const turn = name === "think" && call.key.match(/turn-(\d+)$/);
  return turn ? `Turn ${turn[1]}` : humanize(name) || call.key;
}

function ofChild({ child, ended }: Call): Partial<CallSummary> {
  const { status, output, error } = asObject(ended?.data.result);
  const failure = textOf(error ?? child?.data.error);
  if (status === "cancelled") return { status, outcome: "Cancelled", error: failure };
  return failure ? { status: "failed", error: failure } : { result: ended?.data.summary ?? output };
}

function ofQuestion({ waiting, answer, status }: Call): Partial<CallSummary> {
  const isApproval = waiting?.data.kind === "approval";
  if (!answer) return status === "cancelled" ? { outcome: "Closed" } : { outcome: "Waiting" };
  if (answer.event === "wait_expired") return { status: "cancelled", outcome: "Expired" };
  const { input, by } = answer.data;
  const decision = isApproval ? asObject(input) : {};
  const who = textOf(decision.decided_by ?? by);
  const verb = isApproval ? humanize(textOf(decision.status)) || "Decided" : "Answered";
  return {
    outcome: who ? `${verb} by ${who}` : verb,
    comment: textOf(decision.comment),
    result: isApproval ? undefined : input,
    ...(decision.status === "rejected" && { status: "failed" }),
  };
}
