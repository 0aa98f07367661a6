import { useEffect, useState } from "react";
import { everyPage } from "../api/client";
import { asList, isObject } from "../api/json";
import type { Named } from "../api/types";
import { complain } from "../ui/Toasts";
import { count } from "../ui/words";
import type { ControlProps } from "./control";
import { Choice, JsonText, Name } from "./scalars";

const BUILT_IN_ROLES = ["approver", "operator", "admin", "user"];

function Listed({ path, none, ...props }: ControlProps & { path: string; none: string }) {
  const [names, setNames] = useState<string[]>();
  useEffect(() => {
    everyPage<Named>(path).then((rows) => setNames(rows.map((row) => row.name).sort()), complain);
  }, [path]);
  return (
    <>
      <Choice {...props} schema={{ enum: names }} />
      {names?.length === 0 && <p className="q-hint">{none}</p>}
    </>
  );
}

export function FlowPicker(props: ControlProps) {
  if (!isObject(props.value)) return <Listed {...props} path="/flows?limit=200" none="There are no flows yet." />;
  return (
    <details>
      <summary>A graph in place, with {count(asList(props.value.nodes).length, "node")}</summary>
      <JsonText {...props} />
      <p className="q-hint">Empty this to pick a saved flow.</p>
    </details>
  );
}

export const ConnectionPicker = (props: ControlProps) => (
  <Listed {...props} path="/connections?limit=200" none="There is no connection that you may use." />
);

export const ToolPicker = (props: ControlProps) => <Listed {...props} path="/tools" none="There are no tools." />;

export const AgentPicker = (props: ControlProps) => <Listed {...props} path="/agents" none="There are no agents." />;

export const RolePicker = (props: ControlProps) => <Name {...props} schema={{ examples: BUILT_IN_ROLES }} />;
