import { X } from "lucide-react";
import { useEffect, useState } from "react";
import { getAllPages } from "../api/client";
import { asList, asText } from "../api/json";
import type { Named, Tool } from "../api/types";
import { IconButton } from "../ui/Button";
import { showError } from "../ui/Toasts";
import type { ControlProps } from "./control";
import { FLOWS } from "./pickers";
import { JsonInput } from "./scalarInputs";
import { ToolSearch } from "./ToolSearch";
import {
  ASK_PERSON,
  type Catalog,
  type Entry,
  flowEntry,
  matching,
  readEntry,
  remaining,
  toolEntry,
} from "./toolEntries";

const EMPTY: Catalog = { tools: [], flows: [] };
const KINDS = { flow: "A flow", person: "Puts a question in the inbox", unknown: "No tool or flow that you may use" };

async function loadCatalog(): Promise<Catalog> {
  const [tools, flows] = await Promise.all([getAllPages<Tool>("/tools"), getAllPages<Named>(FLOWS)]);
  return { tools: tools.sort((a, b) => a.name.localeCompare(b.name)), flows: flows.map((flow) => flow.name).sort() };
}

const caveatOf = (tool: Tool) => (!tool.enabled ? "turned off" : tool.risky ? "needs approval" : "");

/** Edits the list of what an agent may call: the policy's tools, flows, and a person. */
export function ToolsPicker(props: ControlProps) {
  const { id, label, value, onChange } = props;
  const [catalog, setCatalog] = useState<Catalog>();
  const [query, setQuery] = useState("");
  useEffect(() => {
    loadCatalog().then(setCatalog, showError);
  }, []);
  if (!Array.isArray(value ?? [])) return <JsonInput {...props} />;
  const values = asList(value);
  const entries = values.map((each) => readEntry(each, catalog ?? EMPTY));
  const { tools: unused, flows, person } = remaining(entries, catalog ?? EMPTY);
  const tools = matching(unused, query);
  const change = (next: unknown[]) => onChange(next.length ? [...new Set(next)] : undefined);
  return (
    <div className="q-rows">
      {entries.map((entry, index) => (
        <div key={index} className="q-tool" data-unknown={!!catalog && entry.kind === "unknown"}>
          <div>
            <code>{entry.name}</code>{" "}
            {entry.kind === "tool" && caveatOf(entry.tool) && (
              <span className="badge warning">{caveatOf(entry.tool)}</span>
            )}
            {catalog && <Description entry={entry} />}
          </div>
          <IconButton
            icon={X}
            label={`Remove ${asText(values[index])}`}
            onClick={() => change(values.toSpliced(index, 1))}
          />
          {entry.kind === "tool" && <Target {...entry} onChange={(next) => change(values.with(index, next))} />}
        </div>
      ))}
      <ToolSearch tools={catalog?.tools ?? []} query={query} onChange={setQuery} />
      <select id={id} aria-label={label} value="" onChange={({ target }) => change([...values, target.value])}>
        <option value="">{query ? `Add a tool (${tools.length} found) or a flow…` : "Add a tool or a flow…"}</option>
        {tools.length > 0 && (
          <optgroup label="Tools">
            {tools.map((tool) => (
              <option key={tool.name} value={tool.name} title={tool.description}>
                {caveatOf(tool) ? `${tool.name} (${caveatOf(tool)})` : tool.name}
              </option>
            ))}
          </optgroup>
        )}
        {person && (
          <optgroup label="People">
            <option>{ASK_PERSON}</option>
          </optgroup>
        )}
        {flows.length > 0 && (
          <optgroup label="Flows">
            {flows.map((name) => (
              <option key={name} value={flowEntry(name, catalog?.tools ?? [])}>
                {name}
              </option>
            ))}
          </optgroup>
        )}
      </select>
    </div>
  );
}

function Description({ entry }: { entry: Entry }) {
  const text = entry.kind === "tool" ? entry.tool.description : KINDS[entry.kind];
  return <small title={text}>{text}</small>;
}

type TargetProps = { tool: Tool; target?: string; onChange: (entry: string) => void };

/** Limits a tool to one of its targets. A target that it does not have is shown, and kept until another is picked. */
function Target({ tool, target, onChange }: TargetProps) {
  const known = tool.targets ?? [];
  if (!known.length && !target) return null;
  return (
    <select
      aria-label={`Target of ${tool.name}`}
      value={target ?? ""}
      onChange={(event) => onChange(toolEntry(tool.name, event.target.value))}
    >
      <option value="">Any target</option>
      {known.map((name) => (
        <option key={name} value={name}>
          Only {name}
        </option>
      ))}
      {target && !known.includes(target) && <option value={target}>Only {target} (not found)</option>}
    </select>
  );
}
