import { useId, useState } from "react";
import { api, urls } from "../api/client";
import { createFlow } from "../api/flows";
import { usePages } from "../api/hooks";
import type { FlowFile } from "../api/types";
import { FormField } from "../forms/FormField";
import { FormDialog } from "../ui/FormDialog";
import { navigate } from "../ui/navigate";

const BLANK: FlowFile = {
  name: "Untitled",
  description: "",
  flow_data: { nodes: [{ id: "start", type: "Start", data: {}, position: { x: 0, y: 0 } }], edges: [] },
};

export function NewFlowDialog({ onClose }: { onClose: () => void }) {
  const id = useId();
  const examples = usePages<FlowFile>("/flows/examples").rows ?? [];
  const [name, setName] = useState("");
  const [example, setExample] = useState(BLANK);

  async function create() {
    const flow = await (name.trim() ? api.post("/flows", { ...example, name }) : createFlow(example));
    await navigate(urls.flow(flow.id));
    onClose();
  }

  return (
    <FormDialog title="New flow" action="Create" onSubmit={create} onClose={onClose}>
      <FormField id={id} label="Name">
        <input
          id={id}
          maxLength={200}
          placeholder={example.name}
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
      </FormField>
      <fieldset className="choices q-examples" aria-label="Begin with">
        {[BLANK, ...examples].map((file) => (
          <label key={file.name}>
            <input type="radio" name="origin" checked={file === example} onChange={() => setExample(file)} />
            <span>
              <strong>{file === BLANK ? "A blank flow" : file.name}</strong>
              <small>{file.description || "Only a Start node."}</small>
            </span>
          </label>
        ))}
      </fieldset>
    </FormDialog>
  );
}
