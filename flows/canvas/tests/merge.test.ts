import { describe, expect, test } from "vitest";
import type { JsonObject } from "../src/api/json";
import { configure, connect, move, newNode, remove } from "../src/editor/edits";
import { merge, pathAfterMerge } from "../src/editor/merge";
import { configOf, edgeKey, type Graph, keyOf, readGraph, writeGraph } from "../src/graph/graph";
import { cases, draw, edgesIn, frozen, idsIn, nodeIn, TYPES } from "./graphs";
import { randomFrom } from "./random";

const mergeGraphs = (base: Graph, mine: Graph, theirs: Graph, keep?: "theirs") =>
  merge(frozen({ base, mine, theirs }), keep);

const set = (graph: Graph, id: string, settings: JsonObject) =>
  configure(graph, id, { ...configOf(nodeIn(graph, id)), ...settings });

const moveTo = (graph: Graph, id: string, x: number, y: number) => move(graph, new Map([[id, { x, y }]]));

function addLlm(graph: Graph, after: string, prompt: string): Graph {
  const node = { ...newNode(graph, TYPES.LLM, { x: 0, y: 500 }), data: { prompt } };
  return connect({ ...graph, nodes: [...graph.nodes, node] }, after, null, node.id);
}

const base = draw("start>a>b", { a: { data: { label: "Ask", prompt: "Hi", retry: { attempts: 1 } } } });

describe("settings", () => {
  test("that differ are both kept, however deep they lie", () => {
    const mine = set(base, "a", { prompt: "Hello", retry: { attempts: 3 } });
    const theirs = set(base, "a", { model: "small", retry: { attempts: 1, backoff_seconds: 5 } });
    const { graph, overlaps } = mergeGraphs(base, mine, theirs);
    const retry = { attempts: 3, backoff_seconds: 5 };
    expect([nodeIn(graph, "a").data, overlaps]).toEqual([{ label: "Ask", prompt: "Hello", model: "small", retry }, []]);
  });

  test("that one side cleared stay cleared", () => {
    const { graph } = mergeGraphs(base, configure(base, "a", { label: "Ask" }), set(base, "a", { model: "small" }));
    expect(nodeIn(graph, "a").data).toStrictEqual({ label: "Ask", model: "small" });
  });

  test("that both changed keep my value, and the overlap names the setting and the node", () => {
    const { graph, overlaps } = mergeGraphs(base, set(base, "a", { prompt: "Me" }), set(base, "a", { prompt: "You" }));
    expect(configOf(nodeIn(graph, "a")).prompt).toBe("Me");
    expect(overlaps).toEqual(["You both changed Prompt of “Ask”."]);
    const theirs = mergeGraphs(base, set(base, "a", { prompt: "Me" }), set(base, "a", { prompt: "You" }), "theirs");
    expect(configOf(nodeIn(theirs.graph, "a")).prompt).toBe("You");
  });

  const number = { name: "a", type: "number" };
  test.each([
    ["inputs", undefined, ["mine"], [{ name: "theirs" }], [{ name: "theirs" }, "mine"], 0],
    ["inputs", ["a", "b"], [number, "b", "c"], ["a", "d"], [number, "d", "c"], 0],
    ["inputs", [{ name: "a" }], [number], [{ name: "a", label: "A" }], [{ ...number, label: "A" }], 0],
    ["inputs", ["a", "b"], ["b", "a"], ["a", "b", "c"], ["b", "a", "c"], 0],
    ["inputs", [], [number], [{ name: "a", type: "text" }], [number], 1],
    ["tools", ["a"], ["a", "b"], ["a", "c"], ["a", "c", "b"], 0],
    ["parameters", ["a", "b"], ["c", "b"], ["a", "d"], ["c", "b"], 1],
    ["items", [1], [1, 2], [1, 3], [1, 2], 1],
  ])("that are lists merge by item where items can be told apart: %s %j", (key, was, mine, theirs, both, count) => {
    const holding = (list: unknown) => set(base, "a", { [key]: list });
    const { graph, overlaps } = mergeGraphs(holding(was), holding(mine), holding(theirs));
    expect([configOf(nodeIn(graph, "a"))[key], overlaps.length]).toEqual([both, count]);
  });

  test("of the graph itself merge in the same way, and two new notes with one id are both kept", () => {
    const note = (id: string, text: string, x = 0) => ({ id, text, position: { x, y: 0 } });
    const noted = (...notes: unknown[]) => ({ ...base, extra: { notes } });
    const [mine, theirs] = [
      noted(note("a", "New", 1), note("b", "Mine")),
      noted(note("a", "Old", 2), note("b", "Theirs")),
    ];
    const { graph, overlaps } = mergeGraphs(noted(note("a", "Old")), mine, theirs);
    expect([graph.extra.notes, overlaps]).toEqual([
      [note("a", "New", 1), note("b", "Theirs"), note("b_2", "Mine")],
      [],
    ]);
  });

  test("keep the note that one added while the other deleted the last", () => {
    const noted = (...ids: string[]) => ({ ...base, extra: { notes: ids.map((id) => ({ id })) } });
    expect(mergeGraphs(noted("old"), base, noted("old", "new"))).toEqual({ graph: noted("new"), overlaps: [] });
  });

  const holding = (inner: Graph) => set(base, "b", { flow: writeGraph(inner) });

  test("in which both drew a graph from nothing overlap, and one whole graph is kept", () => {
    const mine = holding(addLlm(base, "a", "Mine"));
    const { graph, overlaps } = mergeGraphs(base, mine, holding(addLlm(base, "a", "Not")));
    expect([graph, overlaps]).toEqual([mine, ["You both changed Flow of “b”."]]);
  });

  test("that hold a graph in place merge as a graph", () => {
    const { graph } = mergeGraphs(holding(base), holding(addLlm(base, "a", "Mine")), holding(addLlm(base, "a", "Not")));
    const inner = readGraph(configOf(nodeIn(graph, "b")).flow as JsonObject);
    expect(edgesIn(inner)).toEqual(["a>b", "a>llm", "a>llm_2", "start>a"]);
  });
});

describe("a node", () => {
  test("that both moved goes where I put it, without a word", () => {
    const { graph, overlaps } = mergeGraphs(base, moveTo(base, "a", 1, 0), moveTo(base, "a", 300, 2));
    expect([nodeIn(graph, "a").position, overlaps]).toEqual([{ x: 1, y: 0 }, []]);
  });

  test("that one deleted and the other only moved is deleted", () => {
    const { graph, overlaps } = mergeGraphs(base, moveTo(base, "a", 1, 1), remove(base, ["a"]));
    expect([idsIn(graph), edgesIn(graph), overlaps]).toEqual([["start", "b"], [], []]);
  });

  test("that one deleted and the other changed is kept with its edges, or deleted, as the side to keep has it", () => {
    const [deleted, changed] = [remove(base, ["a"]), set(base, "a", { prompt: "Hello" })];
    for (const { graph } of [mergeGraphs(base, deleted, changed, "theirs"), mergeGraphs(base, changed, deleted)]) {
      expect([nodeIn(graph, "a"), edgesIn(graph)]).toEqual([nodeIn(changed, "a"), edgesIn(base)]);
    }
    const { graph, overlaps } = mergeGraphs(base, deleted, changed);
    expect([idsIn(graph), overlaps]).toEqual([["start", "b"], ["You deleted “Ask”, and they changed it."]]);
  });

  test("that each added under one id becomes two, side by side, and mine keeps its edges", () => {
    const [mine, theirs] = [addLlm(base, "a", "Mine"), addLlm(base, "b", "Theirs")];
    const { graph, overlaps } = mergeGraphs(base, mine, theirs);
    expect([nodeIn(graph, "llm").data, nodeIn(graph, "llm_2").data]).toEqual([
      { prompt: "Theirs" },
      { prompt: "Mine" },
    ]);
    expect(nodeIn(graph, "llm_2").position).not.toEqual(nodeIn(graph, "llm").position);
    expect([edgesIn(graph), overlaps]).toEqual([["a>b", "a>llm_2", "b>llm", "start>a"], []]);
    expect(pathAfterMerge({ base, mine, theirs }, ["llm"])).toEqual(["llm_2"]);
  });

  test("that sets by name a key which the other's node now sets too is reported", () => {
    const { overlaps } = mergeGraphs(base, set(base, "a", { values: { n: 1 } }), set(base, "b", { values: { n: 2 } }));
    expect(overlaps).toEqual([expect.stringContaining("You both set “n”, in “Ask” and “b”")]);
  });
});

describe("an edge", () => {
  test("that either added is kept, and one that either deleted is gone", () => {
    const mine = connect(remove(base, [], [edgeKey("a", null, "b")]), "start", null, "b");
    const theirs = connect(remove(base, [], [edgeKey("start", null, "a")]), "b", "error", "a");
    expect(edgesIn(mergeGraphs(base, mine, theirs).graph)).toEqual(["b:error>a", "start>b"]);
  });

  test("that both drew is kept once, whatever its ids", () => {
    const { graph } = mergeGraphs(draw("a b"), connect(draw("a b"), "a", null, "b"), draw("a>b"));
    expect(edgesIn(graph)).toEqual(["a>b"]);
  });

  test("gets a new id when the other side used its id for another edge", () => {
    const { graph } = mergeGraphs(draw("a b"), draw("a>b"), draw("a b>a"));
    expect(graph.edges.map((edge) => edge.id)).toEqual(["e0", "e0_2"]);
  });

  test("that is new, to a node that the other deleted, is dropped with a warning", () => {
    const { graph, overlaps } = mergeGraphs(base, connect(base, "start", null, "b"), remove(base, ["b"]));
    expect(edgesIn(graph)).toEqual(["start>a"]);
    expect(overlaps).toEqual(["The new edge from “start” to “b” is dropped, as one of them was deleted."]);
  });

  test("follows a case that I renamed while they changed something else", () => {
    const start = draw("pick:low>a", { pick: { type: "Switch", data: cases("low") } });
    const { graph } = mergeGraphs(start, set(start, "pick", cases("small")), set(start, "pick", { label: "Size" }));
    expect(edgesIn(graph)).toEqual(["pick:small>a"]);
  });

  test("keeps a key that only my side has, as after restoring a version", () => {
    const mine = { ...base, edges: base.edges.map((edge) => ({ ...edge, label: "mine" })) };
    expect(mergeGraphs(base, mine, set(base, "b", { label: "B" })).graph.edges).toEqual(mine.edges);
  });
});

describe("after random edits", { timeout: 60_000 }, () => {
  const SEEDS = Array.from({ length: 200 }, (_, seed) => seed);

  /** Makes the edits that the editor offers. Every value that it writes is new, and begins with the author's name. */
  function edited(graph: Graph, author: string, random: (limit: number) => number): Graph {
    for (let left = random(8); left > 0 && graph.nodes.length; left--) {
      const ids = idsIn(graph);
      const [id = "", other = ""] = [ids[random(ids.length)], ids[random(ids.length)]];
      const edits = [
        () => addLlm(graph, id, `${author} ${left}`),
        () => set(graph, id, { [`key${random(2)}`]: `${author} ${left}` }),
        () => moveTo(graph, id, random(900), random(900)),
        () => connect(graph, id, random(2) ? null : "error", other),
        () => remove(graph, [id]),
        () => remove(graph, [], graph.edges.filter((edge) => edge.source === id).map(keyOf)),
      ];
      graph = edits[random(edits.length)]?.() ?? graph;
    }
    return graph;
  }

  function forEverySeed(check: (base: Graph, mine: Graph, theirs: Graph, seed: string) => void) {
    for (const seed of SEEDS) {
      const random = randomFrom(seed);
      const start = edited(draw("start>a>b>c a:error>d"), "base", random);
      check(start, edited(start, "mine", random), edited(start, "theirs", random), `seed ${seed}`);
    }
  }

  /** The order of nodes and edges means nothing, so it is left out of comparisons. */
  const unordered = ({ nodes, edges }: Graph) => ({
    nodes: Object.fromEntries(nodes.map((node) => [node.id, node])),
    edges: Object.fromEntries(edges.map((edge) => [keyOf(edge), edge])),
  });

  const valuesBy = (author: string, graph: Graph) =>
    graph.nodes.flatMap((node) => Object.values(configOf(node))).filter((value) => String(value).startsWith(author));

  test("merging with an unchanged side, or with the same changes, gives the changed side", () => {
    forEverySeed((base, changed, _, seed) => {
      const merges = [mergeGraphs(base, changed, base), mergeGraphs(base, base, changed)];
      for (const { graph, overlaps } of [...merges, mergeGraphs(base, changed, changed)]) {
        expect([unordered(graph), overlaps], seed).toEqual([unordered(changed), []]);
      }
    });
  });

  test("the merged graph has unique ids, no edge twice and no edge to a missing node", () => {
    forEverySeed((base, mine, theirs, seed) => {
      const { graph } = mergeGraphs(base, mine, theirs);
      for (const names of [idsIn(graph), edgesIn(graph), graph.edges.map((edge) => edge.id)]) {
        expect([...new Set(names)], seed).toEqual(names);
      }
      const ends = graph.edges.flatMap((edge) => [edge.source, edge.target]);
      expect(idsIn(graph), seed).toEqual(expect.arrayContaining(ends));
    });
  });

  test("no value of mine is lost, and each node of theirs that loses one is reported", () => {
    let lostInAll = 0;
    forEverySeed((base, mine, theirs, seed) => {
      const { graph, overlaps } = mergeGraphs(base, mine, theirs);
      expect(valuesBy("mine", graph).sort(), seed).toEqual(valuesBy("mine", mine).sort());
      const kept = valuesBy("theirs", graph);
      const isLost = (value: unknown) => String(value).startsWith("theirs") && !kept.includes(value);
      const lost = theirs.nodes.filter((node) => Object.values(configOf(node)).some(isLost)).length;
      expect(overlaps.filter((overlap) => overlap.startsWith("You")).length, seed).toBeGreaterThanOrEqual(lost);
      lostInAll += lost;
    });
    expect(lostInAll).toBeGreaterThan(0);
  });
});
