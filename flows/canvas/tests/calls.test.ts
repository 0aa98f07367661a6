import { describe, expect, test } from "vitest";
import type { JsonObject } from "../src/api/json";
import { latest, listed, summarize } from "../src/execution/callSummary";
import { type Call, durationMs } from "../src/execution/calls";
import type { Journal } from "../src/execution/journal";
import { roomBelow } from "../src/graph/room";
import { viewOf } from "../src/graph/view";
import { totalUsage } from "../src/ui/usage";
import { draw } from "./graphs";
import { about, completed, failed, fold, started, type Written, waiting } from "./journals";

const ofCall =
  (name: string) =>
  (key: string, data: Written[1] = {}) =>
    about(name)("a", { key, ...data });
const [begins, ends, fails] = [ofCall("call_started"), ofCall("call_completed"), ofCall("call_failed")];
const asks = (key: string, kind = "approval") => [begins(key), waiting("a", { key, kind, wait_id: `w-${key}` })];
const answers = (key: string, input?: JsonObject) =>
  about("input_received")("a", { wait_id: `w-${key}`, input, by: "ann" });

const callsIn = (journal: Journal, attempt = -1) => journal.attempts.get("a")?.at(attempt)?.calls.all ?? [];
const states = (calls: Call[]) => calls.map(({ key, status }) => `${key} ${status}`);
const summaryAfter = (...events: Written[]) => summarize(callsIn(fold(started("a"), ...events))[0] as Call);

describe("a step's calls", () => {
  test("are no steps of the timeline, and nor are their waits", () => {
    const journal = fold(started("a"), begins("x"), ends("x"), ...asks("y"), answers("y"), ends("y"), completed("a"));
    expect(journal.steps.map(({ status }) => status)).toEqual(["completed"]);
  });

  test("took as long as their work did, whenever their start was committed", () => {
    const calls = callsIn(fold(started("a"), begins("x"), ends("x", { seconds: 0.025 })));
    expect(calls.map((call) => call.ended && durationMs(call.started, call.ended))).toEqual([25]);
  });

  test("each take their own answer", () => {
    const journal = fold(started("a"), ...asks("x"), ...asks("y"), answers("y"), ends("y"));
    expect(states(callsIn(journal))).toEqual(["x waiting_for_input", "y completed"]);
    expect(journal.nodeStates.get("a")?.status).toBe("waiting_for_input");
  });

  test("go on waiting when the worker is lost, but one that was in flight is interrupted until it starts again", () => {
    const lost = [started("a"), begins("x"), ends("x"), begins("y"), ...asks("z"), started("a")];
    expect(states(callsIn(fold(...lost)))).toEqual(["x completed", "y cancelled", "z waiting_for_input"]);
    expect(states(callsIn(fold(...lost, begins("y"))))).toEqual(["x completed", "z waiting_for_input", "y running"]);
  });

  test("count their tokens once, in the recovery that finishes their attempt", () => {
    const paid = (key: string) => [begins(key), ends(key, { usage: { input_tokens: 5 } })];
    const journal = fold(started("a"), ...paid("x"), started("a"), ...paid("y"));
    expect(journal.attempts.get("a")?.map(({ usages }) => totalUsage(usages).input_tokens)).toEqual([0, 10]);
  });

  test("carry over to the next attempt, while the failed one keeps its error and its own tokens", () => {
    const usage = { input_tokens: 5 };
    const first = [started("a"), begins("x"), ends("x", { usage }), begins("y"), fails("y", { usage })];
    const second = [started("a", { attempt: 2 }), begins("y"), ends("y", { usage })];
    const journal = fold(...first, failed("a", { retry_at: "2030-01-01T00:00:00Z" }), ...second);
    expect([0, 1].map((attempt) => states(callsIn(journal, attempt)))).toEqual([
      ["x completed", "y failed"],
      ["x completed", "y completed"],
    ]);
    expect(journal.attempts.get("a")?.map(({ usages }) => totalUsage(usages).input_tokens)).toEqual([10, 5]);
  });

  test("do not carry over to the next visit", () => {
    expect(callsIn(fold(started("a"), begins("x"), ends("x"), completed("a"), started("a", { visit: 2 })))).toEqual([]);
  });

  test("that followed a call which an edit has changed are forgotten", () => {
    const copied = ["x", "y", "z"].flatMap((key) => [begins(key, { before_edit: true }), ends(key)]);
    const journal = fold(started("a"), ...copied, ["flow_derived"], begins("y"));
    expect(states(callsIn(journal))).toEqual(["x completed", "y running"]);
  });

  test("are cancelled with their execution", () => {
    const journal = fold(started("a"), begins("x"), ...asks("y"), ["flow_cancelled"]);
    expect(states(callsIn(journal))).toEqual(["x cancelled", "y cancelled"]);
  });

  test("keep their identity while others change, so that 500 rows are not rendered again", () => {
    const journal = fold(started("a"), begins("x"), ends("x"), begins("y"));
    const [x] = callsIn(journal);
    journal.apply({ event: "call_completed", data: { node_id: "a", key: "y" }, seq: 5, at: "" });
    expect(callsIn(journal)[0]).toBe(x);
  });

  test("leave out bookkeeping, unless it failed", () => {
    const hidden = { about: { hidden: true } };
    const journal = fold(started("a"), begins("x", hidden), begins("y", hidden), fails("y"), begins("z"));
    expect(states(listed(callsIn(journal)))).toEqual(["y failed", "z running"]);
  });

  test("show on a card as the latest, but one that waits is never pushed out by those that ended", () => {
    const later = ["x", "y", "z"].flatMap((key) => [begins(key), ends(key)]);
    const calls = callsIn(fold(started("a"), ...asks("w"), ...later));
    expect(states(latest(calls, 2))).toEqual(["w waiting_for_input", "z completed"]);
  });
});

describe("a call's summary", () => {
  test.each([
    ["turn-12", { name: "think", kind: "model" }, "Turn 12"],
    ["turn-1/2-sql_query", { name: "use_tool", tool: "sql_query" }, "sql_query"],
    ["turn-1/2-restart/approval", { name: "request_approval", tool: "restart" }, "restart approval"],
    ["sql", { name: "write_sql" }, "Write sql"],
    ["page-2", undefined, "page-2"],
    ["page-2", { name: { odd: 1 } }, '{"odd":1}'],
    ["0123456789abcdef", undefined, "Call"],
  ])("names %s", (key, described, title) => {
    expect(summaryAfter(begins(key, { about: described })).title).toBe(title);
  });

  test("shows the stored result only if the call does not describe itself", () => {
    const described = begins("x", { about: { name: "think" } });
    expect(summaryAfter(described, ends("x", { result: { sealed: "…" }, summary: "Hi" })).result).toBe("Hi");
    expect(summaryAfter(described, ends("x", { result: { sealed: "…" } })).result).toBeUndefined();
    expect(summaryAfter(begins("x"), ends("x", { result: 0 })).result).toBe(0);
  });

  test.each([
    [answers("x", { status: "approved", decided_by: "bo" }), "completed", "Approved by bo", ""],
    [answers("x", { status: "rejected", decided_by: "bo", comment: "No" }), "failed", "Rejected by bo", "No"],
    [answers("x"), "completed", "Decided by ann", ""],
    [about("wait_expired")("a", { wait_id: "w-x" }), "cancelled", "Expired", ""],
  ])("says how an approval was settled (%#)", (settled, status, outcome, comment) => {
    expect(summaryAfter(...asks("x"), settled, ends("x"))).toMatchObject({ status, outcome, comment });
  });

  test("shows a question's answer, and a child's output or its failure", () => {
    const answered = summaryAfter(...asks("x", "input"), answers("x", { answer: "Yes" }), ends("x"));
    expect(answered).toMatchObject({ outcome: "Answered by ann", result: { answer: "Yes" } });
    const child = [begins("x"), waiting("a", { key: "x" }), ofCall("child_started")("x", { child_id: "c" })];
    const after = (result: JsonObject) => summaryAfter(...child, ends("x", { result }));
    expect(after({ status: "completed", output: { n: 1 }, error: null }).result).toEqual({ n: 1 });
    expect(after({ status: "failed", error: "it broke" })).toMatchObject({ status: "failed", error: "it broke" });
  });
});

describe("the room below a card", () => {
  // Browsers have `Map.groupBy`, and Node 20 does not.
  Map.groupBy ??= (items, keyOf) => {
    const groups = new Map();
    for (const item of items) groups.set(keyOf(item, 0), [...(groups.get(keyOf(item, 0)) ?? []), item]);
    return groups;
  };
  const at = (x: number, y: number) => ({ position: { x, y } });
  const room = (paths: string, given = {}) => roomBelow("a", viewOf(draw(paths, given)));

  test("is endless in a row, and ends before a card below", () => {
    expect(room("start>a>b")).toBe(Number.POSITIVE_INFINITY);
    expect(room("start>a start>b", { b: at(310, 200) })).toBe(108);
  });

  test("ends before an edge that passes below, and is none where an error edge leaves", () => {
    expect(room("start>a>b>start")).toBe(0);
    expect(room("start>a b>c", { b: at(0, 150), c: at(600, 150) })).toBe(83);
    expect(room("start>a a:error>b")).toBe(0);
  });
});
