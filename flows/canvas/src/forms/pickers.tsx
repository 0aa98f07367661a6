import { useEffect, useState } from "react";
import { getAllPages } from "../api/client";
import { asList, isObject } from "../api/json";
import type { Named } from "../api/types";
import { pluralize } from "../ui/format";
import { showError } from "../ui/Toasts";
import type { ControlProps } from "./control";
import { JsonInput, NameInput, Select } from "./scalarInputs";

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

export const ToolPicker = (props: ControlProps) => <NamePicker {...props} path="/tools" none="There are no tools." />;

export const AgentPicker = (props: ControlProps) => (
  <NamePicker {...props} path="/agents" none="There are no agents." />
);

export const RolePicker = (props: ControlProps) => <NameInput {...props} schema={{ examples: BUILT_IN_ROLES }} />;
