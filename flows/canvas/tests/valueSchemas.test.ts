import { expect, test } from "vitest";
import { parseAsTyped } from "../src/forms/valueSchemas";

test("a typed number is a number, unless it would come back spelled in another way", () => {
  const respelled = ["1.10", "2.00", "007", "1e3", "1."];
  expect(["5", "1.5", "-0.05", "1000"].map(parseAsTyped)).toEqual([5, 1.5, -0.05, 1000]);
  expect(respelled.map(parseAsTyped)).toEqual(respelled);
});
