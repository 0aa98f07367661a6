/** These tests cover what only the canvas's fold does. tests/canvas/test_fold.py compares it with the engine's. */

import { describe, expect, test } from "vitest";
import type { Journal } from "../src/execution/journal";
import { edgeKey } from "../src/graph/graph";
import { about, completed, failed, fold, started, token, type Written, waiting } from "./journals";

const statuses = (journal: Journal) =>
  Object.fromEntries([...journal.nodeStates].map(([id, { status }]) => [id, status]));

describe("a node", () => {
  test("has no state until it starts, runs, and then shows how long it took", () => {
    expect(statuses(fold(["flow_started"]))).toEqual({});
    expect(statuses(fold(started("a")))).toEqual({ a: "running" });
    const journal = fold(started("a"), started("b"), completed("a"));
    expect(journal.nodeStates.get("a")).toEqual({ status: "completed", visits: 1, ms: 2000 });
  });

  test("waits for input only if it asked a question", () => {
    const journal = fold(started("ask"), waiting("ask", { wait_id: "w" }), started("timer"), waiting("timer"));
    expect(statuses(journal)).toEqual({ ask: "waiting_for_input", timer: "waiting" });
  });

  test.each(["input_received", "wait_expired"])("runs again after %s, which its attempt keeps", (name) => {
    const journal = fold(started("ask"), waiting("ask", { wait_id: "w" }), [name, { node_id: "ask", wait_id: "w" }]);
    expect([statuses(journal), journal.attempts.get("ask")?.[0]?.answer?.event]).toEqual([{ ask: "running" }, name]);
  });

  test("shows its error while it waits to try again, and keeps it only in the failed attempt afterwards", () => {
    const first = [started("a"), failed("a", { retry_at: "2030-01-01T00:00:00Z" })];
    expect(fold(...first).nodeStates.get("a")).toMatchObject({ status: "waiting", error: "it broke" });
    const journal = fold(...first, started("a", { attempt: 2 }));
    expect(journal.nodeStates.get("a")).toEqual({ status: "running", visits: 1 });
    expect(journal.attempts.get("a")?.map(({ ended }) => ended?.data.error)).toEqual(["it broke", undefined]);
  });

  test("that lost its worker has a second attempt in the same visit", () => {
    const journal = fold(started("a"), started("a"), completed("a"));
    expect(journal.nodeStates.get("a")).toEqual({ status: "completed", visits: 1, ms: 1000 });
    expect(journal.attempts.get("a")?.map(({ ended }) => ended?.seq)).toEqual([undefined, 3]);
  });

  test("gets a new state object when it changes, and other nodes keep theirs", () => {
    const journal = fold(started("a"), started("b"));
    const [a, b] = journal.nodeStates.values();
    journal.apply({ event: "node_waiting", data: { node_id: "a" }, seq: 3, at: "" });
    expect([a?.status, journal.nodeStates.get("a")?.status]).toEqual(["running", "waiting"]);
    expect(journal.nodeStates.get("b")).toBe(b);
  });

  test("lists its children by item, one that could not start included", () => {
    const [began, ended] = [about("child_started"), about("child_finished")];
    const journal = fold(
      started("map"),
      began("map", { index: 0, child_id: "x" }),
      began("map", { index: 1, child_id: "y" }),
      ended("map", { index: 2, child_id: null, error: "refused" }),
      ended("map", { index: 1, child_id: "y" }),
      ended("map", { index: 3, child_id: "z", code: "cancelled" }), // its error is withheld
    );
    expect([...(journal.attempts.get("map")?.[0]?.children ?? [])]).toEqual([
      [0, { id: "x", finished: false, failed: false }],
      [1, { id: "y", finished: true, failed: false }],
      [2, { id: null, finished: true, failed: true, error: "refused" }],
      [3, { id: "z", finished: true, failed: true }],
    ]);
  });
});

describe("a Loop", () => {
  test("keeps running between its rounds, and completes after the last", () => {
    const round = [started("each"), completed("each", { handle: "body", loop: {} })];
    expect(statuses(fold(...round))).toEqual({ each: "running" });
    const journal = fold(...round, started("each", { visit: 2 }), completed("each", { handle: "done" }));
    expect(journal.nodeStates.get("each")).toMatchObject({ status: "completed", visits: 2 });
  });

  test("keeps running for a viewer from whom its items are withheld, unlike a Switch with a case named body", () => {
    const leaves = { handle: "body", next: [{ node_id: "a", rounds: ["loop:each"] }] };
    const journal = fold(started("each"), completed("each", leaves), started("pick"), completed("pick", leaves));
    expect(statuses(journal)).toEqual({ each: "running", pick: "completed" });
  });
});

describe("streamed text", () => {
  test("gathers in its node without moving the position that the stream resumes from", () => {
    const journal = fold(started("llm"), token("llm", { text: "Hel" }), token("llm", { text: "lo" }));
    expect([journal.nodeStates.get("llm")?.text, journal.seq]).toEqual(["Hello", 1]);
  });

  test("keeps only its newest 4,000 characters", () => {
    const journal = fold(started("llm"), token("llm", { text: "a".repeat(4000) }), token("llm", { text: "z" }));
    expect(journal.nodeStates.get("llm")?.text).toBe(`${"a".repeat(3999)}z`);
  });

  test("starts afresh with each attempt, and is dropped if it comes before its node has started", () => {
    const journal = fold(token("other", { text: "x" }), started("llm"), token("llm", { text: "x" }), started("llm"));
    expect([...journal.nodeStates]).toEqual([["llm", { status: "running", visits: 1 }]]);
  });
});

describe("the journal", () => {
  const events: Written[] = [
    started("a"),
    completed("a", { handle: "true", next: [{ node_id: "b" }, { node_id: "c" }] }),
    started("b"),
    started("c"),
    waiting("c", { wait_id: "w" }),
    failed("b", { handle: "error", next: [{ node_id: "d" }] }),
    started("d"),
  ];

  test("marks the edges that fired, by the handle that they left", () => {
    const keys = [edgeKey("a", "true", "b"), edgeKey("a", "true", "c"), edgeKey("b", "error", "d")];
    expect([...fold(...events).takenEdges]).toEqual(keys);
  });

  test("has a step for each node that completed, failed or began to wait", () => {
    expect(fold(...events).steps.map(({ event, status, ms }) => [event.data.node_id, status, ms])).toEqual([
      ["a", "completed", 1000],
      ["c", "waiting_for_input", undefined],
      ["b", "failed", 3000],
    ]);
  });

  test.each(["flow_completed", "flow_failed", "flow_cancelled"])("cancels the unfinished nodes at %s", (name) => {
    const journal = fold(...events, [name]);
    expect(journal.endedBy).toBe(name);
    expect(statuses(journal)).toEqual({ a: "completed", b: "failed", c: "cancelled", d: "cancelled" });
  });

  test("lets nothing change a node after the end", () => {
    const journal = fold(started("a"), ["flow_cancelled"], token("a", { text: "late" }), completed("a"));
    expect(journal.nodeStates.get("a")).toEqual({ status: "cancelled", visits: 1 });
  });

  test("passes over an event that it does not know, and resumes after it", () => {
    const journal = fold(started("a"), ["from_a_later_version", { node_id: "a" }]);
    expect([statuses(journal), journal.seq]).toEqual([{ a: "running" }, 2]);
  });

  test("knows where a retry or a fork stopped taking over", () => {
    expect(fold(started("a"), completed("a"), ["flow_derived"], started("b")).replayEvent?.seq).toBe(3);
  });

  test("rewinds to exactly what it was after each event, and stays as it is itself", () => {
    const all: Written[] = [...events, ["flow_cancelled"]];
    const journal = fold(...all);
    for (let seq = 0; seq <= all.length; seq++) expect(journal.upTo(seq)).toEqual(fold(...all.slice(0, seq)));
    expect(journal).toEqual(fold(...all));
  });
});
