import { useState } from "react";
import { asText, isNumber, isObject } from "../api/json";
import { citationLink } from "./citations";
import { pluralize } from "./format";

const ROWS_AT_ONCE = 50;
const CHARS_AT_ONCE = 2000;
const MAX_SHOWN_BYTES = 10 * 1024 * 1024;

/** Shows a JSON value as a tree. Only open branches are rendered, so a large state costs no more than a small one. */
export function JsonView({ value, empty = "Nothing." }: { value: unknown; empty?: string }) {
  if (value == null || (isObject(value) && !Object.keys(value).length)) return <p className="q-hint">{empty}</p>;
  return <div className="q-json">{isBranch(value) ? <Rows value={value} depth={0} /> : <Leaf value={value} />}</div>;
}

type StoredFile = { id: string; name: string; size: unknown; content_type: unknown };

const isFile = (value: unknown): value is StoredFile =>
  isObject(value) &&
  Object.keys(value).sort().join() === "content_type,id,name,size" &&
  typeof value.name === "string" &&
  /^[0-9a-f-]{36}$/.test(asText(value.id));

/** A file's bytes are served as no type, so a browser draws them only if they are a bitmap, and never as SVG. */
const isShown = (file: StoredFile) =>
  /^image\/(png|jpeg|gif|webp)$/.test(asText(file.content_type)) && Number(asText(file.size)) <= MAX_SHOWN_BYTES;

const isBranch = (value: unknown): value is object =>
  (isObject(value) || Array.isArray(value)) && Object.keys(value).length > 0 && !isFile(value);

function Rows({ value, depth }: { value: object; depth: number }) {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const entries = Object.entries(value);
  const cited = citationLink(value);
  return (
    <>
      {cited && <a href={cited}>Open the document here</a>}
      {entries.slice(0, shown).map(([name, inner]) =>
        isBranch(inner) ? (
          <Branch key={name} name={name} value={inner} depth={depth} />
        ) : (
          <div key={name} className="q-json-row">
            <b>{name}</b> <Leaf value={inner} />
          </div>
        ),
      )}
      {entries.length > shown && (
        <button type="button" className="q-link" onClick={() => setShown(shown * 4)}>
          Show more of {entries.length.toLocaleString("en")}
        </button>
      )}
    </>
  );
}

function Branch({ name, value, depth }: { name: string; value: object; depth: number }) {
  const size = Object.keys(value).length;
  const [open, setOpen] = useState(depth < 2 && size <= 5);
  return (
    <details
      open={open}
      onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}
    >
      <summary>
        <b>{name}</b> <i>{pluralize(size, Array.isArray(value) ? "item" : "key")}</i>
      </summary>
      {open && <Rows value={value} depth={depth + 1} />}
    </details>
  );
}

function Leaf({ value }: { value: unknown }) {
  const [shown, setShown] = useState(CHARS_AT_ONCE);
  if (isFile(value)) {
    return (
      <a className="download" href={`/api/files/${value.id}`} download>
        {isShown(value) && <img src={`/api/files/${value.id}`} alt="" loading="lazy" />}
        {value.name}
      </a>
    );
  }
  const text = typeof value === "string" ? `"${value}"` : asText(value);
  return (
    <span data-kind={isNumber(value) ? "number" : typeof value}>
      {text.slice(0, shown)}
      {text.length > shown && (
        <button type="button" className="q-link" onClick={() => setShown(shown * 8)}>
          … more
        </button>
      )}
    </span>
  );
}
