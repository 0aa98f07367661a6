import type { Tool } from "../api/types";

/** A list of up to this many tools is short enough to read through. */
const FEW = 30;

type Props = { tools: Tool[]; query: string; onChange: (query: string) => void };

/** Narrows a picker's tools, of which one OpenAPI connection can offer a thousand. */
export function ToolSearch({ tools, query, onChange }: Props) {
  if (tools.length <= FEW) return null;
  return (
    <input
      type="search"
      aria-label="Search the tools"
      placeholder={`Search ${tools.length.toLocaleString("en")} tools`}
      value={query}
      onChange={({ target }) => onChange(target.value)}
    />
  );
}
