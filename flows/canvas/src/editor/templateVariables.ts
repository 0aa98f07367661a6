/** This module finds the variables in a template's source. It reads the part of Jinja that flows/graph/templates runs. */

import { uniqueName } from "../graph/graph";

type Token = { text: string; at: number };
/** A local name is one that the template binds itself, with `for` or `set`. */
type Use = Token & { isLocal: boolean };
type Scope = { names: Set<string>; openIfs: number };

const NAME = /^[\p{ID_Start}_]\p{ID_Continue}*$/u;
const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\p{ID_Continue}+|[=!<>]=|\S/gsu;
const OPENING = /\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}|(\{[{%])[-+]?/gs;
const KEYWORDS = new Set("and or not in is if else true false none True False None".split(" "));

/** Tells whether a template can spell this key of state. It cannot spell `order-id`. */
export const isVariableName = (name: string) => NAME.test(name) && !KEYWORDS.has(name);

/** Reads tokens up to the end of a tag. The braces of an object inside it, as in `{{ {"a": {}} }}`, do not end it. */
function tokensFrom(source: string, start: number, closing?: string): { tokens: Token[]; end: number } {
  const tokens: Token[] = [];
  let depth = 0;
  TOKEN.lastIndex = start;
  for (let match = TOKEN.exec(source); match; match = TOKEN.exec(source)) {
    const { 0: text, index: at } = match;
    if (closing && depth <= 0 && source.startsWith(closing, at)) return { tokens, end: at + closing.length };
    depth += Number(text === "{") - Number(text === "}");
    tokens.push({ text, at });
  }
  return { tokens, end: source.length };
}

function* tagsOf(source: string) {
  const opening = new RegExp(OPENING);
  for (let match = opening.exec(source); match; match = opening.exec(source)) {
    if (!match[1]) continue;
    const isStatement = match[1] === "{%";
    const { tokens, end } = tokensFrom(source, opening.lastIndex, isStatement ? "%}" : "}}");
    opening.lastIndex = end;
    yield { tokens, isStatement };
  }
}

/** Picks an expression's variables from among its attributes, filters, tests, functions and keyword arguments. */
function variablesAmong(tokens: Token[]): Token[] {
  return tokens.filter(({ text }, index) => {
    const [earlier, before, after] = [-2, -1, 1].map((step) => tokens[index + step]?.text);
    const isTest = before === "is" || (before === "not" && earlier === "is");
    return isVariableName(text) && !isTest && before !== "." && before !== "|" && after !== "(" && after !== "=";
  });
}

/** Splits tokens at the first of this text that is outside any brackets, and leaves that one out. */
function splitAt(tokens: Token[], separator: string): [Token[], Token[]] {
  let depth = 0;
  const index = tokens.findIndex(({ text }) => {
    depth += Number("([{".includes(text)) - Number(")]}".includes(text));
    return depth === 0 && text === separator;
  });
  return index < 0 ? [tokens, []] : [tokens.slice(0, index), tokens.slice(index + 1)];
}

function usesInTemplate(source: string): Use[] {
  const uses: Use[] = [];
  const outermost: Scope = { names: new Set(), openIfs: 0 };
  const loops: Scope[] = [];
  function note(tokens: Token[]) {
    for (const token of variablesAmong(tokens))
      uses.push({ ...token, isLocal: [outermost, ...loops].some(({ names }) => names.has(token.text)) });
  }
  for (const { tokens, isStatement } of tagsOf(source)) {
    const [keyword, rest] = isStatement ? [tokens[0]?.text, tokens.slice(1)] : [undefined, tokens];
    const scope = loops.at(-1) ?? outermost;
    if (keyword === "for") {
      const [targets, over] = splitAt(rest, "in");
      const [items, test] = splitAt(over, "if");
      note(items);
      loops.push({ names: new Set(["loop", ...targets.map(({ text }) => text)]), openIfs: 0 });
      note(targets);
      note(test);
    } else if (keyword === "set") {
      const [targets, value] = splitAt(rest, "=");
      note(value);
      // After a `set` that may be skipped, the name may still mean the key of state, so it is renamed along with that.
      if (!scope.openIfs) for (const { text } of targets) scope.names.add(text);
      note(targets);
    } else if (keyword === "endfor") loops.pop();
    else if (keyword === "else" && !scope.openIfs) scope.names.clear();
    else {
      scope.openIfs += Number(keyword === "if") - Number(keyword === "endif");
      note(rest);
    }
  }
  return uses.sort((a, b) => a.at - b.at);
}

const usesInExpression = (source: string): Use[] =>
  variablesAmong(tokensFrom(source, 0).tokens).map((token) => ({ ...token, isLocal: false }));

export type Renaming = ReadonlyMap<string, string>;

function renamed(source: string, uses: Use[], names: Renaming): string {
  const newName = ({ text, isLocal }: Use) => {
    const name = isLocal ? undefined : names.get(text);
    return name && isVariableName(name) ? name : undefined;
  };
  const arriving = new Set(uses.flatMap((use) => newName(use) ?? []));
  const taken = new Set([...arriving, ...uses.map(({ text }) => text)]);
  // A local name gives way to a variable that is about to take it, which it would otherwise hide.
  const givesWay = ({ text, isLocal }: Use) => isLocal && arriving.has(text) && text !== "loop";
  return uses.reduceRight((result, use) => {
    const name = newName(use) ?? (givesWay(use) ? uniqueName(use.text, taken) : undefined);
    return name ? result.slice(0, use.at) + name + result.slice(use.at + use.text.length) : result;
  }, source);
}

/** Renames the variables in text such as `Hello {{ user.name }}`. */
export const renameInTemplate = (source: string, names: Renaming) => renamed(source, usesInTemplate(source), names);

/** Renames the variables in an expression such as `amount > 1000`. */
export const renameInExpression = (source: string, names: Renaming) => renamed(source, usesInExpression(source), names);
