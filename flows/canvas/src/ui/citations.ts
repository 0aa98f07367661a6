import { asText, isObject } from "../api/json";

/** The address that opens a retrieved passage in its document, or undefined for any other value. */
export function citationLink(value: unknown): string | undefined {
  if (!isObject(value) || typeof value.text !== "string" || !/^[0-9a-f-]{36}$/.test(asText(value.document_id))) return;
  const place = new URLSearchParams({ passage: String(adler32(value.text)) });
  if (value.page) place.set("page", asText(value.page));
  return `/knowledge/documents/${asText(value.document_id)}/?${place}#cited`;
}

/** The checksum by which the server knows a passage, in `knowledge/reading.py`. */
function adler32(text: string) {
  let [low, high] = [1, 0];
  for (const byte of new TextEncoder().encode(text)) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}
