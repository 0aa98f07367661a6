import { expect, test } from "vitest";
import { renameInExpression, renameInTemplate } from "../src/editor/templateVariables";

const names = new Map(
  Object.entries({ a: "b", b: "a", length: "size", loop: "loop_2", größe: "maß", odd: "order-id" }),
);

test.each([
  ["a {{ a }} a {{a.a.b}} {{ b[a] }}", "a {{ b }} a {{b.a.b}} {{ a[b] }}"],
  [`{{ "a" ~ 'a }} \\' a' ~ a }}`, `{{ "a" ~ 'a }} \\' a' ~ b }}`],
  ["{{ length | length }} {{ a is not a }}", "{{ size | length }} {{ b is not a }}"],
  ["{{ x | sort(a=a) if a == aa else a_1 }}", "{{ x | sort(a=b) if b == aa else a_1 }}"],
  ["{{ {'k': {'k': a}} }} a", "{{ {'k': {'k': b}} }} a"],
  ["{# {{ a }} #}{% raw %}{{ a }}{% endraw %}{{- a -}}", "{# {{ a }} #}{% raw %}{{ a }}{% endraw %}{{- b -}}"],
  [
    "{% for length in loop if length %}{{ length }}{{ loop.index }}{% else %}{{ length }}{% endfor %}{{ length }}",
    "{% for length in loop_2 if length %}{{ length }}{{ loop.index }}{% else %}{{ size }}{% endfor %}{{ size }}",
  ],
  ["{% set length = length + 1 %}{{ length }}", "{% set length = size + 1 %}{{ length }}"],
  ["{% if x %}{% set length = 0 %}{% endif %}{{ length }}", "{% if x %}{% set size = 0 %}{% endif %}{{ size }}"],
  ["{% for size in x %}{{ size + length }}{% endfor %}", "{% for size_2 in x %}{{ size_2 + size }}{% endfor %}"],
  ["{{ größe }} {{ odd }} {{ a", "{{ maß }} {{ odd }} {{ b"],
])("the template %s is renamed to %s", (source, renamed) => {
  expect(renameInTemplate(source, names)).toBe(renamed);
});

test("an expression is renamed with or without its braces", () => {
  expect(renameInExpression("a.b > {{ b }} and 'a' in a", names)).toBe("b.b > {{ a }} and 'a' in b");
});
