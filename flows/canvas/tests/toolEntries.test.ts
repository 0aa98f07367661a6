import { expect, test } from "vitest";
import type { Tool } from "../src/api/types";
import { flowEntry, readEntry, remaining } from "../src/forms/toolEntries";

const tools = ["sql_query", "crm__find", "run_flow"].map((name) => ({ name }) as Tool);
const flows = ["Refund", "Step 1: check", "a__b", "sql_query", "ask_person", "run_flow"];
const catalog = { tools, flows };

test("a flow's name stands alone, unless it could be taken for a tool's", () => {
  expect(flows.map((name) => flowEntry(name, tools))).toEqual([
    "Refund",
    ...flows.slice(1).map((name) => `run_flow:${name}`),
  ]);
});

test.each(flows)("the entry for the flow %s reads back as that flow", (name) => {
  expect(readEntry(flowEntry(name, tools), catalog)).toEqual({ kind: "flow", name });
});

test.each([
  ["sql_query", { kind: "tool", target: undefined }],
  ["sql_query:shop:eu", { kind: "tool", name: "sql_query", target: "shop:eu" }],
  ["ask_person", { kind: "person" }],
  ["run_flow:Refund", { kind: "flow", name: "Refund" }],
  ["run_flow:Gone", { kind: "unknown", name: "run_flow:Gone" }],
  ["run_flow", { kind: "unknown" }],
  ["a__b", { kind: "unknown" }],
  [7, { kind: "unknown", name: "7" }],
])("the entry %s is read", (entry, read) => {
  expect(readEntry(entry, catalog)).toMatchObject(read);
});

test("what has been picked is not offered again, except a tool that is limited to a target", () => {
  const picked = ["sql_query:shop", "crm__find", "run_flow:Refund", "ask_person"];
  const entries = picked.map((entry) => readEntry(entry, catalog));
  expect(remaining(entries, catalog)).toEqual({ tools: [tools[0]], flows: flows.slice(1), person: false });
});
