import { type SubmitEvent, useId, useState } from "react";
import { api, urls } from "../api/client";
import { createFlow } from "../api/flows";
import type { FlowFile } from "../api/types";
import { Labelled } from "../forms/Labelled";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { usePages } from "../ui/loading";
import { Notice } from "../ui/Notice";

const BLANK: FlowFile = {
  name: "Untitled",
  description: "",
  flow_data: { nodes: [{ id: "start", type: "Start", data: {}, position: { x: 0, y: 0 } }], edges: [] },
};

export function NewFlow({ onClose }: { onClose: () => void }) {
  const id = useId();
  const examples = usePages<FlowFile>("/flows/examples").rows ?? [];
  const [name, setName] = useState("");
  const [origin, setOrigin] = useState(BLANK);
  const [error, setError] = useState<Error>();
  const [busy, setBusy] = useState(false);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setBusy(true);
    (name.trim() ? api.post("/flows", { ...origin, name }) : createFlow(origin))
      .then((flow) => {
        location.assign(urls.flow(flow.id));
        onClose();
      }, setError)
      .finally(() => setBusy(false));
  }

  return (
    <Dialog title="New flow" onClose={onClose}>
      <form className="q-form" onSubmit={submit}>
        <Labelled id={id} label="Name">
          <input
            id={id}
            maxLength={200}
            placeholder={origin.name}
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
        </Labelled>
        <fieldset className="choices q-origins" aria-label="Begin with">
          {[BLANK, ...examples].map((file) => (
            <label key={file.name}>
              <input type="radio" name="origin" checked={file === origin} onChange={() => setOrigin(file)} />
              <span>
                <strong>{file === BLANK ? "A blank flow" : file.name}</strong>
                <small>{file.description || "Only a Start node."}</small>
              </span>
            </label>
          ))}
        </fieldset>
        {error && <Notice tone="error">{error.message}</Notice>}
        <footer>
          <Button type="submit" look="primary" disabled={busy}>
            Create
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
