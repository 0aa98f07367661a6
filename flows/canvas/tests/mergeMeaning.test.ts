/** These tests run many merged graphs in a small interpreter. tests/canvas/test_references.py runs some on the engine. */

import { expect, test } from "vitest";
import { asList, asObject, type JsonObject } from "../src/api/json";
import type { JsonSchema, NodeType } from "../src/api/types";
import { configure, connect, idsOf, newNode, remove, typeKey } from "../src/editor/edits";
import { merge } from "../src/editor/merge";
import { configOf, type Graph, type GraphNode, keyOf } from "../src/graph/graph";
import { nodeTypes } from "../src/graph/nodeTypes";
import { draw, frozen, nodeIn, TYPES } from "./graphs";
import { randomFrom } from "./random";

function define(type: string, result: string | null, properties: Record<string, JsonSchema>): NodeType {
  const nodeType = { ...TYPES.SetState, type, result, schema: { properties } };
  nodeTypes.set(type, nodeType);
  return nodeType;
}

const LLM = define("LLM", "the reply", { prompt: { "x-widget": "multiline" } });
define("End", null, { output: { "x-widget": "values" } });

const resultOf = (node: GraphNode) => String(configOf(node).output_key ?? node.id);
const inputsOf = (graph: Graph) => asList(configOf(nodeIn(graph, "start")).inputs) as string[];
const outputOf = (graph: Graph) => asObject(configOf(nodeIn(graph, "end")).output);

function before(graph: Graph, id: string): GraphNode[] {
  const sources = graph.edges.filter((edge) => edge.target === id).map((edge) => edge.source);
  return [...new Set(sources.flatMap((source) => [...before(graph, source), nodeIn(graph, source)]))];
}

/** A reply quotes its prompt, so each output spells out all that it was made from. */
function run(graph: Graph): Record<string, string> {
  const state = new Map(inputsOf(graph).map((name) => [name, `<${name}>`]));
  const render = (text: unknown) => String(text).replace(/{{ (\w+) }}/g, (_, name) => state.get(name) ?? "UNSET");
  for (const node of before(graph, "end").filter(({ type }) => type === "LLM")) {
    state.set(resultOf(node), `(${render(configOf(node).prompt)})`);
  }
  return Object.fromEntries(Object.entries(outputOf(graph)).map(([key, value]) => [key, render(value)]));
}

const set = (graph: Graph, id: string, settings: JsonObject) =>
  configure(graph, id, { ...configOf(nodeIn(graph, id)), ...settings });

/** Adds an LLM between a node and End, and gives End its reply. */
function ask(graph: Graph, after: string, prompt: string, output: string): Graph {
  const node = { ...newNode(graph, LLM, { x: 0, y: 0 }), data: { prompt } };
  const direct = graph.edges.filter((edge) => edge.source === after && edge.target === "end").map(keyOf);
  const added = remove({ ...graph, nodes: [...graph.nodes, node] }, [], direct);
  const joined = connect(connect(added, after, null, node.id), node.id, null, "end");
  return set(joined, "end", { output: { ...outputOf(graph), [output]: `{{ ${node.id} }}` } });
}

const EMPTY = draw("start>end", { start: { data: { inputs: ["text"] } }, end: { type: "End" } });

test("two people who each add an LLM and use it in End each keep their own reply", () => {
  const [mine, theirs] = [ask(EMPTY, "start", "Mine", "a"), ask(EMPTY, "start", "Theirs", "b")];
  const { graph, overlaps } = merge({ base: EMPTY, mine, theirs });
  expect([run(graph), overlaps]).toEqual([{ a: "(Mine)", b: "(Theirs)" }, []]);
});

/** Adds inputs and LLMs, and renames results. Prompts and new keys come from few words, so that two people's often agree. */
function edited(graph: Graph, author: string, random: (limit: number) => number): Graph {
  const pick = <T>(items: T[]) => items[random(items.length)] as T;
  for (let left = random(6); left > 0; left--) {
    const node = pick(graph.nodes.filter(({ id }) => id !== "end"));
    const replies = [...before(graph, node.id), node].filter(({ type }) => type === "LLM");
    const [edit, key] = [random(5), pick(["summary", "verdict", "answer"])];
    if (edit === 0) graph = set(graph, "start", { inputs: [...inputsOf(graph), `${author}_input_${left}`] });
    else if (edit > 1) {
      const prompt = `${pick(["Sum up", "Judge"])} {{ ${pick([...inputsOf(graph), ...replies.map(resultOf)])} }}`;
      graph = ask(graph, node.id, prompt, `${author}_${left}`);
    } else if (node.type === "LLM" && !graph.nodes.map(resultOf).includes(key)) {
      graph = typeKey(graph, node.id, "output_key", key).after;
    }
  }
  return frozen(graph);
}

test("after random edits, the merged graph gives each output as its author's graph did", { timeout: 60_000 }, () => {
  let renamedInAll = 0;
  for (let seed = 0; seed < 500; seed++) {
    const random = randomFrom(seed);
    const base = edited(EMPTY, "base", random);
    const [mine, theirs] = [edited(base, "mine", random), edited(base, "theirs", random)];
    const wanted = { ...run(mine), ...run(theirs) };
    expect(JSON.stringify(wanted), `seed ${seed}`).not.toContain("UNSET");
    for (const keep of ["mine", "theirs"] as const) {
      const { graph } = merge({ base, mine, theirs }, keep);
      expect(run(graph), `seed ${seed}`).toEqual(wanted);
      renamedInAll += graph.nodes.filter(({ id }) => !idsOf(mine).has(id) && !idsOf(theirs).has(id)).length;
    }
  }
  expect(renamedInAll).toBeGreaterThan(100);
});
