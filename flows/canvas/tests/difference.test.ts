import { expect, test } from "vitest";
import { differenceOf } from "../src/editor/difference";
import { move } from "../src/editor/edits";
import { edgeKey } from "../src/graph/graph";
import { draw, nodeIn } from "./graphs";

const before = draw("start>a>old", { a: { data: { label: "A", zip: "12", gone: 1 } } });

test("a difference names each changed option, and draws a removed node beside the one that took its place", () => {
  const { graph, nodes, edges } = differenceOf(before, draw("start>a>new", { a: { data: { label: "A", zip: 12 } } }));
  expect([...nodes].map(([id, { change }]) => `${id} ${change}`)).toEqual(["a changed", "old removed", "new added"]);
  expect(nodes.get("a")?.options).toEqual([
    { option: "zip", before: "12", after: 12 },
    { option: "gone", before: 1, after: undefined },
  ]);
  expect([...edges]).toEqual([
    [edgeKey("a", null, "old"), "removed"],
    [edgeKey("a", null, "new"), "added"],
  ]);
  expect(nodeIn(graph, "old").position).not.toEqual(nodeIn(graph, "new").position);
});

test("a moved node is no difference, and a new note is", () => {
  const moved = move(before, new Map([["a", { x: 5, y: 500 }]]));
  const { nodes, edges, others } = differenceOf(before, { ...moved, extra: { notes: [{ id: "n", text: "Why" }] } });
  expect([nodes.size, edges.size, others]).toEqual([0, 0, ["notes"]]);
});
