/** JavaScript would round 9007199254740993 and write 1.0 as 1, so this module keeps such numbers as raw JSON. */

export type JsonObject = Record<string, unknown>;

const raw = JSON as { rawJSON?: (source: string) => unknown; isRawJSON?: (value: unknown) => boolean };
const LOSSY_NUMBER = /^-?(\d{16,}|\d+\.0+)$/;
const GEOMETRY = new Set(["x", "y", "zoom"]);

/** Tells whether an object is a position or a viewport, whose numbers the canvas must compute with. */
const isGeometry = (holder: object) => Object.keys(holder).every((key) => GEOMETRY.has(key));

export function parse(text: string): unknown {
  if (!/\d{16}|\d\.0+\b/.test(text)) return JSON.parse(text);
  return JSON.parse(text, function (this: object, key, value, context?: { source?: string }) {
    const source = typeof value === "number" && !(GEOMETRY.has(key) && isGeometry(this)) ? context?.source : undefined;
    return source && LOSSY_NUMBER.test(source) ? (raw.rawJSON?.(source) ?? value) : value;
  });
}

export const isNumber = (value: unknown) => typeof value === "number" || raw.isRawJSON?.(value) === true;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const asText = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** Returns the JSON value that the text spells, or else the text itself. */
export function parseOrText(text: string): unknown {
  try {
    const value = parse(text);
    return typeof value === "string" ? text : value;
  } catch {
    return text;
  }
}

/** Copies the object with the key set, or without the key if the value is undefined. */
export function withKey(object: JsonObject, key: string, value: unknown): JsonObject {
  const copy = { ...object, [key]: value };
  if (value === undefined) delete copy[key];
  return copy;
}
