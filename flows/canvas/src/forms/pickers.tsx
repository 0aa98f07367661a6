import { useState } from "react";
import type { Named, Tool } from "../api/types";
import type { ControlProps } from "./control";
import { NameInput, Select } from "./scalarInputs";
import { ToolSearch } from "./ToolSearch";
import { argumentNames, matching } from "./toolEntries";
import { useRows } from "./useRows";

const BUILT_IN_ROLES = ["approver", "operator", "admin", "user"];

export const FLOWS = "/flows?limit=200&detail=brief";

function NamePicker({ path, none, ...props }: ControlProps & { path: string; none: string }) {
  const names = useRows<Named>(path)?.map((row) => row.name);
  return (
    <>
      <Select {...props} schema={{ enum: names?.sort() }} />
      {names?.length === 0 && <p className="q-hint">{none}</p>}
    </>
  );
}

export const FlowPicker = (props: ControlProps) => (
  <NamePicker {...props} path={FLOWS} none="There are no flows yet." />
);

export const ConnectionPicker = (props: ControlProps) => (
  <NamePicker {...props} path="/connections?limit=200" none="There is no connection that you may use." />
);

export function ToolPicker(props: ControlProps) {
  const tools = useRows<Tool>("/tools");
  const [query, setQuery] = useState("");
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
