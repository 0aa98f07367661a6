import { expect, test } from "vitest";
import { differenceOf, isEmpty, splitAtChange } from "../src/editor/difference";
import { move } from "../src/editor/edits";
import { edgeKey, type Graph, writeGraph } from "../src/graph/graph";
import { draw, nodeIn } from "./graphs";

const before = draw("start>a>old", { a: { data: { label: "A", zip: "12", gone: 1 } } });

test("a difference names each changed option, and draws a removed node beside the one that took its place", () => {
  const { graph, nodes, edges } = differenceOf(before, draw("start>a>new", { a: { data: { label: "A", zip: 12 } } }));
  expect([...nodes].map(([id, { change }]) => `${id} ${change}`)).toEqual(["a changed", "old removed", "new added"]);
  expect(nodes.get("a")?.options).toEqual([
    { path: ["zip"], before: "12", after: 12 },
    { path: ["gone"], before: 1, after: undefined },
  ]);
  expect([...edges]).toEqual([
    [edgeKey("a", null, "old"), "removed"],
    [edgeKey("a", null, "new"), "added"],
  ]);
  expect(nodeIn(graph, "old").position).not.toEqual(nodeIn(graph, "new").position);
});

const noted = (graph: Graph, text: string, x = 0) => ({
  ...graph,
  extra: { notes: [{ id: "n", text, position: { x, y: 0 } }] },
});
const holding = (inner: Graph) => draw("start>sub", { sub: { type: "SubFlow", data: { flow: writeGraph(inner) } } });

test("moving a node or a note is no difference, also in a graph in place", () => {
  const [old, moved] = [noted(before, "Why"), noted(move(before, new Map([["a", { x: 5, y: 500 }]])), "Why", 9)];
  expect([differenceOf(old, moved), differenceOf(holding(old), holding(moved))].map(isEmpty)).toEqual([true, true]);
});

test("a graph in place differs by its nodes, keys and notes", () => {
  const asking = (v: string) => draw("start>a", { a: { data: { query: { same: 1, v } } } });
  const { nodes } = differenceOf(holding(noted(asking("1"), "Why")), holding(noted(asking("2"), "Because")));
  const inside = nodes.get("sub")?.options[0]?.inside;
  expect(inside?.nodes.get("a")?.options).toEqual([{ path: ["query", "v"], before: "1", after: "2" }]);
  expect([inside?.notes, inside?.others]).toEqual([
    [{ id: "n", change: "changed", before: "Why", after: "Because" }],
    [],
  ]);
});

test.each([
  ["Greet the customer.", "Greet the customers.", ["Greet the ", "customer", "."]],
  ["no no no", "no no", ["no no", " no", ""]],
  ["Be kind", "Be very kind", ["Be ", "", "kind"]],
])("the words in which %s differs from %s are found", (text, other, parts) => {
  expect(splitAtChange(text, other)).toEqual(parts);
});
