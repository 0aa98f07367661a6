/** This module merges two people's edits of one JSON value: an object key by key, and a list item by item. */

import { deepEqual } from "fast-equals";
import { asObject, isObject, type JsonObject } from "../api/json";
import { isGraph, uniqueName } from "../graph/graph";

/** `base` is what both people began from. */
export type Sides<T> = { base: T; mine: T; theirs: T };

export type MergeRules = {
  /** Chooses the value at a path that both people changed. */
  onOverlap: (path: string[], sides: Sides<unknown>) => unknown;
  /** Merges a graph in place, such as a Map's. */
  onGraph: (sides: Sides<JsonObject>) => JsonObject;
};

export const mapSides = <T, U>({ base, mine, theirs }: Sides<T>, change: (side: T) => U): Sides<U> => ({
  base: change(base),
  mine: change(mine),
  theirs: change(theirs),
});

/** In these lists a word is a field, written as its name alone. */
const FIELD_LISTS = ["inputs", "fields"];

export function mergeValue(sides: Sides<unknown>, rules: MergeRules, path: string[] = []): unknown {
  const { base, mine, theirs } = sides;
  // Mine is preferred among equals, because the canvas draws again only what has a new identity.
  if (deepEqual(theirs, base) || deepEqual(mine, theirs)) return mine;
  if (deepEqual(mine, base)) return theirs;
  if (path.at(-1) === "position" && isObject(mine) && "x" in mine) return mine;
  if ([base, mine, theirs].every(isGraph)) return rules.onGraph(mapSides(sides, asObject));
  // Two graphs that were drawn from nothing have no node in common, whatever their ids say.
  if ([mine, theirs].some(isGraph)) return rules.onOverlap(path, sides);
  if (isObject(mine) && isObject(theirs)) {
    const entries = mapSides(sides, (side) => new Map(Object.entries(asObject(side))));
    const keys = [...new Set([...entries.theirs.keys(), ...entries.mine.keys()])];
    return Object.fromEntries(mergeEntries(keys, entries, rules, path));
  }
  // A list goes with its last item.
  const lists = mapSides(sides, (side) => side ?? []);
  const items = itemsOf(lists, FIELD_LISTS.includes(path.at(-1) ?? ""));
  if (!items) return rules.onOverlap(path, sides);
  return mergeEntries(orderOf(mapSides(items, (side) => [...side.keys()])), items, rules, path).map(([, item]) => item);
}

function mergeEntries(keys: string[], entries: Sides<Map<string, unknown>>, rules: MergeRules, path: string[]) {
  return keys.flatMap((key) => {
    const sides = mapSides(entries, (side) => side.get(key));
    const value = mergeValue(sides, rules, [...path, key]);
    return value === undefined ? [] : [[key, value] as const];
  });
}

/** A note is known by its id, a field by its name, a case by its handle, and a word by itself. */
const identityOf = (item: unknown) => (isObject(item) ? (item.id ?? item.name ?? item.handle) : item);

/** Keys each list's items by their identity, unless that would mistake one item for another. */
function itemsOf(
  { base, mine, theirs }: Sides<unknown>,
  holdsFields: boolean,
): Sides<Map<string, unknown>> | undefined {
  if (!(Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs))) return undefined;
  const lists = { base, mine: withOwnIds({ base, mine, theirs }), theirs };
  const hasIdentities = (list: unknown[]) =>
    new Set(list.map(identityOf).filter((identity) => typeof identity === "string")).size === list.length;
  if (!Object.values(lists).every(hasIdentities)) return undefined;
  const items = mapSides(lists, (list) => new Map(list.map((item) => [identityOf(item) as string, item])));
  // Other words may count by their place, as a query's parameters do, so they merge only where both people added some.
  const isGone = (item: unknown) => typeof item === "string" && !(items.mine.has(item) && items.theirs.has(item));
  return !holdsFields && base.some(isGone) ? undefined : items;
}

/** An id says nothing of its item, so two new items that share one are two things, and mine gets another. */
function withOwnIds(lists: Sides<unknown[]>): unknown[] {
  const byId = mapSides(lists, (list) => new Map(list.map((item) => [asObject(item).id, item])));
  const taken = new Set(Object.values(byId).flatMap((side) => [...side.keys()].map(String)));
  return lists.mine.map((item) => {
    const { id } = asObject(item);
    if (typeof id !== "string" || byId.base.has(id) || deepEqual(byId.theirs.get(id) ?? item, item)) return item;
    const free = uniqueName(id, taken);
    taken.add(free);
    return { ...asObject(item), id: free };
  });
}

/** Takes the order of whoever changed it, and puts each of the other's keys before the key that it preceded. */
function orderOf({ base, mine, theirs }: Sides<string[]>): string[] {
  const shared = (keys: string[], others: string[]) => keys.filter((key) => others.includes(key));
  const [leading, other] = deepEqual(shared(mine, base), shared(base, mine)) ? [theirs, mine] : [mine, theirs];
  const order = [...leading];
  let before = order.length;
  for (const key of other.toReversed()) {
    if (leading.includes(key)) before = order.indexOf(key);
    else order.splice(before, 0, key);
  }
  return order;
}
