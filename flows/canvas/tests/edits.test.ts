import { describe, expect, test } from "vitest";
import { configure, connect, keysInCommon, makeRoom, move, newNode, paste, remove } from "../src/editor/edits";
import { edgeKey, readGraph, writeGraph } from "../src/graph/graph";
import { cases, draw, edgesIn, idsIn, nodeIn, TYPES } from "./graphs";

const FAR = { x: 0, y: 1000 };

describe("a new node", () => {
  test("is named after its type, in a way that a template can use", () => {
    const ids = [TYPES.HumanInput, TYPES.LLM].map((type) => newNode(draw("start"), type, FAR).id);
    expect(ids).toEqual(["human_input", "llm"]);
  });

  test("has the options that its type asks for, with keys of state that no other node uses", () => {
    const first = newNode(draw("start"), TYPES.Map, FAR);
    expect(first.data).toEqual({ count_paused: false, errors_key: "map_errors" });
    const graph = draw("pay", { pay: { ...first, id: "pay" } });
    expect(newNode(graph, TYPES.Map, FAR).data).toMatchObject({ errors_key: "map_errors_2" });
    expect(nodeIn(paste(graph, graph, FAR), "pay_2").data).toMatchObject({ errors_key: "pay_2_errors" });
    expect(nodeIn(paste(draw("start"), graph, FAR), "pay").data).toEqual(first.data);
  });

  test("gets the first free number when its name is taken", () => {
    expect(newNode(draw("llm llm_2 llm_4"), TYPES.LLM, FAR).id).toBe("llm_3");
  });

  test("stays where it was put if there is room, and goes below the nodes that it would cover", () => {
    const graph = draw("a b", { b: { position: { x: 20, y: 114 } } });
    expect(newNode(graph, TYPES.LLM, { x: 220.4, y: 9.6 }).position).toEqual({ x: 220, y: 10 });
    expect(newNode(graph, TYPES.LLM, { x: 50, y: 10 }).position).toEqual({ x: 50, y: 228 });
  });
});

describe("connecting", () => {
  test("names the handle on the edge, unless it is the ordinary one", () => {
    expect(connect(connect(draw("a b"), "a", null, "b"), "a", "error", "b").edges).toStrictEqual([
      { id: "a-b", source: "a", target: "b" },
      { id: "a-error-b", source: "a", sourceHandle: "error", target: "b" },
    ]);
  });

  test.each([
    ["into Start", "a", "start"],
    ["to a missing node", "a", "gone"],
    ["from a missing node", "gone", "a"],
    ["what is already connected", "start", "a"],
  ])("%s changes nothing", (_, source, target) => {
    const graph = draw("start>a");
    expect(connect(graph, source, null, target)).toBe(graph);
  });

  test.each([null, ""])("takes a stored sourceHandle of %j for the ordinary handle", (sourceHandle) => {
    const graph = { ...draw("a b"), edges: [{ source: "a", sourceHandle, target: "b" }] };
    expect(connect(graph, "a", null, "b")).toBe(graph);
  });

  test("avoids the id of an edge that cannot be drawn", () => {
    const graph = readGraph({ nodes: draw("a b").nodes, edges: [{ id: "a-b", source: "a", target: "gone" }] });
    expect(connect(graph, "a", null, "b").edges.map((edge) => edge.id)).toEqual(["a-b_2"]);
  });
});

describe("removing", () => {
  test("a node takes the edges into and out of it", () => {
    const graph = remove(draw("start>a>b start>b"), ["a"]);
    expect([idsIn(graph), edgesIn(graph)]).toEqual([["start", "b"], ["start>b"]]);
  });

  test("an edge leaves the other handles' edges between the same nodes", () => {
    expect(edgesIn(remove(draw("a>b a:error>b"), [], [edgeKey("a", "error", "b")]))).toEqual(["a>b"]);
  });
});

describe("moving", () => {
  test("rounds the position, and leaves the other nodes the same objects so that they are not rendered again", () => {
    const before = draw("a>b");
    const after = move(before, new Map([["a", { x: 10.6, y: -3.2 }]]));
    expect(nodeIn(after, "a").position).toEqual({ x: 11, y: -3 });
    expect(nodeIn(after, "b")).toBe(nodeIn(before, "b"));
  });

  test("to make room shifts only the nodes at or past the gap, by one column", () => {
    expect(makeRoom(draw("a>b>c"), 300).nodes.map((node) => node.position.x)).toEqual([0, 556, 856]);
  });
});

describe("changing a Switch's cases", () => {
  const graph = draw("pick:low>a pick:low>b pick:high>c pick:default>d other:low>a", {
    pick: { type: "Switch", data: cases("low", "high") },
    other: { type: "Switch", data: cases("low") },
  });

  test("takes a renamed case's edges along, and no other node's", () => {
    const renamed = configure(graph, "pick", cases("small", "high"));
    expect(nodeIn(renamed, "pick").data).toEqual(cases("small", "high"));
    expect(edgesIn(renamed)).toEqual(["other:low>a", "pick:default>d", "pick:high>c", "pick:small>a", "pick:small>b"]);
  });

  test.each([
    ["reordered", ["high", "low"]],
    ["added", ["new", "low", "high"]],
    ["deleted", ["high"]],
    ["all replaced", ["one", "two"]],
    ["deleted while another is added", ["high", "new"]],
    ["given another case's name", ["high", "high"]],
    ["given the name of the default handle", ["default", "high"]],
    ["given the name of the error handle", ["error", "high"]],
    ["left without a name", ["", "high"]],
  ])("moves no edge when cases are %s", (_, handles) => {
    expect(configure(graph, "pick", cases(...handles)).edges).toEqual(graph.edges);
  });

  test("does nothing once the node has been deleted", () => {
    expect(configure(graph, "gone", {})).toBe(graph);
  });
});

describe("pasting", () => {
  test("gives taken ids a number, and connects the copies to each other only", () => {
    const graph = paste(draw("a>b"), draw("a:error>b>c"), FAR);
    expect(idsIn(graph)).toEqual(["a", "b", "a_2", "b_2", "c"]);
    expect(edgesIn(graph)).toEqual(["a>b", "a_2:error>b_2", "b_2>c"]);
  });

  test("keeps every id unique when a copy's new id is another copy's old one", () => {
    const graph = paste(draw("a"), draw("a>a_2 a:error>a_2"), FAR);
    expect(edgesIn(graph)).toEqual(["a_2:error>a_3", "a_2>a_3"]);
    expect(new Set(graph.edges.map((edge) => edge.id)).size).toBe(2);
  });

  test("keeps the copies' layout, with its top left at the corner", () => {
    const copied = draw("a b", { a: { position: { x: 40, y: 90 } }, b: { position: { x: 340, y: 10 } } });
    const [, ...pasted] = paste(draw("start"), copied, FAR).nodes;
    expect(pasted.map(({ position }) => [position.x, position.y])).toEqual([
      [0, 1080],
      [300, 1000],
    ]);
  });

  test("names the keys that nodes from elsewhere set as the flow does, and none for a duplicate", () => {
    const flow = draw("start>a", { a: { data: { values: { total: 1, own: 2 } } } });
    const foreign = draw("a", { a: { data: { values: { total: 0, other: 2 } } } });
    expect([keysInCommon(flow, foreign), keysInCommon(flow, flow)]).toEqual([["total"], []]);
  });

  test("brings a Start, and its edges, only into a flow that has none", () => {
    const second = paste(draw("start"), draw("start>a"), FAR);
    expect([idsIn(second), edgesIn(second)]).toEqual([["start", "a"], []]);
    expect(edgesIn(paste(draw("b"), draw("start>a"), FAR))).toEqual(["start>a"]);
  });
});

test("edits keep whatever the canvas does not know or cannot draw", () => {
  const a = { id: "a", type: "FromAPlugin", owner: "Ann", position: { x: 0, y: 0 } };
  const edges = [
    { source: "a", target: "a", animated: true },
    { source: "a", target: "gone" },
  ];
  let graph = readGraph({ nodes: [a, { id: "a" }, "junk"], edges, viewport: { zoom: 2 } });
  graph = connect(paste(graph, draw("b"), FAR), "a", null, "b");
  graph = remove(configure(move(graph, new Map([["a", FAR]])), "a", { x: 1 }), ["b"]);
  expect(writeGraph(graph)).toEqual({
    nodes: [{ ...a, position: FAR, data: { x: 1 } }, { id: "a" }, "junk"],
    edges,
    viewport: { zoom: 2 },
  });
});
