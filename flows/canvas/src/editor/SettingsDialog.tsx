import { useId, useState } from "react";
import { FormField } from "../forms/FormField";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { save, setOptions } from "./save";
import { updateDraft, useEditor } from "./store";

export function SettingsDialog({ onClose }: { onClose: () => void }) {
  const { flow, draft, readOnly } = useEditor.getState();
  const id = useId();
  const [description, setDescription] = useState(draft.description);
  const [starters, setStarters] = useState(!flow.run_roles ? "all" : flow.run_roles.length ? "roles" : "flows");
  const [roles, setRoles] = useState(flow.run_roles?.join(", ") ?? "");
  const [isTool, setIsTool] = useState(flow.is_tool);
  const [error, setError] = useState<Error>();

  async function apply() {
    const named = roles.split(/[\s,]+/).filter(Boolean);
    if (starters === "roles" && !named.length) throw new Error("Name at least one role.");
    const run_roles = starters === "all" ? null : starters === "roles" ? named : [];
    // Only what was changed here is sent, since someone else may have changed the rest after this page was opened.
    await setOptions({
      ...(isTool !== flow.is_tool && { is_tool: isTool }),
      ...(JSON.stringify(run_roles) !== JSON.stringify(flow.run_roles) && { run_roles }),
    });
    if (description !== draft.description) {
      updateDraft({ description });
      await save();
    }
    onClose();
  }

  return (
    <Dialog title="Settings" onClose={onClose}>
      <fieldset className="q-form" disabled={readOnly}>
        <FormField id={`${id}-description`} label="Description">
          <textarea
            id={`${id}-description`}
            rows={3}
            value={description}
            onChange={({ target }) => setDescription(target.value)}
          />
        </FormField>
        <FormField id={id} label="Who may start it">
          <select id={id} value={starters} onChange={({ target }) => setStarters(target.value)}>
            <option value="all">Every member</option>
            <option value="roles">Members with one of these roles</option>
            <option value="flows">Only other flows</option>
          </select>
          {starters === "roles" && (
            <input
              aria-label="Roles"
              placeholder="operator, finance"
              value={roles}
              onChange={({ target }) => setRoles(target.value)}
            />
          )}
        </FormField>
        <label className="row">
          <input type="checkbox" checked={isTool} onChange={({ target }) => setIsTool(target.checked)} />
          Offer it as a tool, in chat and over MCP
        </label>
        {error && <Alert tone="error">{error.message}</Alert>}
        <footer>
          <Button variant="primary" onClick={() => apply().catch(setError)}>
            Save the settings
          </Button>
        </footer>
      </fieldset>
    </Dialog>
  );
}
