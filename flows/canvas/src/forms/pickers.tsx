import { useEffect, useState } from "react";
import { getAllPages } from "../api/client";
import { asList, isObject } from "../api/json";
import type { Named, Tool } from "../api/types";
import { pluralize } from "../ui/format";
import { showError } from "../ui/Toasts";
import type { ControlProps } from "./control";
import { JsonInput, NameInput, Select } from "./scalarInputs";
import { ToolSearch } from "./ToolSearch";
import { argumentNames, matching } from "./toolEntries";

const BUILT_IN_ROLES = ["approver", "operator", "admin", "user"];

function NamePicker({ path, none, ...props }: ControlProps & { path: string; none: string }) {
  const [names, setNames] = useState<string[]>();
  useEffect(() => {
    getAllPages<Named>(path).then((rows) => setNames(rows.map((row) => row.name).sort()), showError);
  }, [path]);
  return (
    <>
      <Select {...props} schema={{ enum: names }} />
      {names?.length === 0 && <p className="q-hint">{none}</p>}
    </>
  );
}

export function FlowPicker(props: ControlProps) {
  if (!isObject(props.value)) return <NamePicker {...props} path="/flows?limit=200" none="There are no flows yet." />;
  return (
    <details>
      <summary>A graph in place, with {pluralize(asList(props.value.nodes).length, "node")}</summary>
      <JsonInput {...props} />
      <p className="q-hint">Empty this to pick a saved flow.</p>
    </details>
  );
}

export const ConnectionPicker = (props: ControlProps) => (
  <NamePicker {...props} path="/connections?limit=200" none="There is no connection that you may use." />
);

export function ToolPicker(props: ControlProps) {
  const [tools, setTools] = useState<Tool[]>();
  const [query, setQuery] = useState("");
  useEffect(() => {
    getAllPages<Tool>("/tools").then(setTools, showError);
  }, []);
  const names = matching(tools ?? [], query).map((tool) => tool.name);
  const chosen = tools?.find((tool) => tool.name === props.value);
  const takes = chosen ? argumentNames(chosen) : [];
  return (
    <div className="q-rows">
      <ToolSearch tools={tools ?? []} query={query} onChange={setQuery} />
      <Select {...props} schema={{ enum: names.sort() }} />
      {tools && !names.length && <p className="q-hint">{query ? "No tool matches." : "There are no tools."}</p>}
      {chosen && <p className="q-hint">{chosen.description}</p>}
      {takes.length > 0 && <p className="q-hint">It takes {takes.join(", ")}.</p>}
    </div>
  );
}

export const AgentPicker = (props: ControlProps) => (
  <NamePicker {...props} path="/agents" none="There are no agents." />
);

export const RolePicker = (props: ControlProps) => <NameInput {...props} schema={{ examples: BUILT_IN_ROLES }} />;
