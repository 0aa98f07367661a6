// Reads the node types and a list of edits as JSON on standard input, and prints the graph that each edit gives.
// tests/canvas/test_references.py bundles and runs this, and gives the graphs to the engine.
import { text } from "node:stream/consumers";
import { paste, typeKey } from "../src/editor/edits";
import { merge } from "../src/editor/merge";
import { readGraph, writeGraph } from "../src/graph/graph";
import { nodeTypes } from "../src/graph/nodeTypes";

const { types, edits } = JSON.parse(await text(process.stdin));
for (const type of types) nodeTypes.set(type.type, type);

const ORIGIN = { x: 0, y: 0 };
const read = (flow) => readGraph({ ...flow, nodes: flow.nodes.map((node) => ({ ...node, position: ORIGIN })) });

function apply({ graph, copied, mine, theirs, id, option, key }) {
  if (mine) return merge({ base: read(graph), mine: read(mine), theirs: read(theirs) }).graph;
  if (copied) return paste(read(graph), read(copied), ORIGIN);
  // The box is emptied, and the key is then typed letter by letter.
  let typing = typeKey(read(graph), id, option, undefined);
  for (let length = 1; length <= key.length; length++)
    typing = typeKey(typing.after, id, option, key.slice(0, length), typing);
  return typing.after;
}

console.log(JSON.stringify(edits.map((edit) => writeGraph(apply(edit)))));
