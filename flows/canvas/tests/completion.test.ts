import { expect, test } from "vitest";
import { complete, typedPath } from "../src/forms/completion";

const variables = ["total", "total_tax", "input", "error.message", "errors"].map((name) => ({ name, from: "Start" }));
const state = { http: { headers: { "content-type": "text" }, body: { items: [{ sku: 1, sku_2: 2 }], id: 0 } } };
const names = (typed: string) => complete(typed, variables, state).suggestions.map(({ name }) => name);

test("a path is completed from the state, one step at a time", () => {
  expect(names("ht")).toEqual(["http"]);
  expect(names("http")).toEqual(["http.headers", "http.body"]);
  expect(names("http.body.it")).toEqual(["http.body.items"]);
  expect(names("http.body.items")).toEqual(["http.body.items[0]"]);
  expect(names("http.body.items[-1].")).toEqual(["http.body.items[-1].sku", "http.body.items[-1].sku_2"]);
  expect(names("http.headers.con")).toEqual(['http.headers["content-type"]']);
  expect(names("http.constructor.")).toEqual([]);
});

test.each(["total", "in", "error", "http.body.items[0].sku", "http.body"])(
  "%s stays, though it begins more",
  (typed) => {
    expect(names(typed)).not.toEqual([]);
    expect(complete(typed, variables, state).isWhole).toBe(true);
  },
);

test.each(["tot", "http.", "http.bo"])("%s is not whole", (typed) => {
  expect(complete(typed, variables, state).isWhole).toBe(false);
});

test("only a place where a variable may stand is completed", () => {
  expect(typedPath('Hi {{ 1 + a["b c"][0].d', false)).toBe('a["b c"][0].d');
  for (const text of ["total", "{{ a }} to", "{{ 'to", "{{ a | to", "{{ a is not to", "{{ (a).to"]) {
    expect(typedPath(text, false)).toBeUndefined();
  }
});
