import { deepEqual } from "fast-equals";
import { useId, useState } from "react";
import type { Me } from "../api/types";
import { FormField } from "../forms/FormField";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { changeSettings } from "./save";
import { useEditor } from "./store";

const wordsOf = (text: string) => text.split(/[\s,]+/).filter(Boolean);

export function SettingsDialog({ me, onClose }: { me: Me; onClose: () => void }) {
  // The form is compared with the flow that filled it, even if a newer one is read while it is open.
  const [{ flow, readOnly }] = useState(useEditor.getState);
  const id = useId();
  const [description, setDescription] = useState(flow.description);
  const [starters, setStarters] = useState(!flow.run_roles ? "all" : flow.run_roles.length ? "roles" : "flows");
  const [roles, setRoles] = useState(flow.run_roles?.join(", ") ?? "");
  const [isTool, setIsTool] = useState(flow.is_tool);
  const [title, setTitle] = useState(flow.title);
  const [told, setTold] = useState(!flow.owners ? "creator" : flow.owners.length ? "owners" : "nobody");
  const [ownerNames, setOwnerNames] = useState(flow.owners?.join(", ") ?? "");
  const [needsSecond, setNeedsSecond] = useState(flow.requires_approval);
  const [error, setError] = useState<Error>();

  async function apply() {
    const named = wordsOf(roles);
    if (starters === "roles" && !named.length) throw new Error("Name at least one role.");
    const run_roles = starters === "all" ? null : starters === "roles" ? named : [];
    const owners = told === "creator" ? null : told === "owners" ? wordsOf(ownerNames) : [];
    if (told === "owners" && !owners?.length) throw new Error("Name at least one owner.");
    // Only what was changed here is sent, since someone else may have changed the rest after this page was opened.
    await changeSettings({
      ...(description !== flow.description && { description }),
      ...(needsSecond !== flow.requires_approval && { requires_approval: needsSecond }),
      ...(isTool !== flow.is_tool && { is_tool: isTool }),
      ...(!deepEqual(run_roles, flow.run_roles) && { run_roles }),
      ...(title !== flow.title && { title }),
      ...(!deepEqual(owners, flow.owners) && { owners }),
    });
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
        <FormField
          id={`${id}-title`}
          label="Title of its executions"
          help="A template that reads the input, such as `Order {{ order }}`. Lists show it, and search finds it."
        >
          <input
            id={`${id}-title`}
            spellCheck={false}
            value={title}
            onChange={({ target }) => setTitle(target.value)}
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
        <FormField id={`${id}-told`} label="Who is emailed when it fails">
          <select id={`${id}-told`} value={told} onChange={({ target }) => setTold(target.value)}>
            <option value="creator">Whoever created it{flow.created_by && ` (${flow.created_by})`}</option>
            <option value="owners">These members</option>
            <option value="nobody">Nobody</option>
          </select>
          {told === "owners" && (
            <input
              aria-label="Owners"
              placeholder="User names, with commas between"
              value={ownerNames}
              onChange={({ target }) => setOwnerNames(target.value)}
            />
          )}
        </FormField>
        <label className="row">
          <input type="checkbox" checked={isTool} onChange={({ target }) => setIsTool(target.checked)} />
          Offer it as a tool, in chat and over MCP
        </label>
        <label className="row">
          <input
            type="checkbox"
            checked={needsSecond}
            disabled={!me.roles.includes("admin")}
            onChange={({ target }) => setNeedsSecond(target.checked)}
          />
          Publishing needs a second person’s approval
        </label>
        <p className="q-hint">
          Only an admin can change this. A draft of such a flow makes no outside write when it is run or tried.
        </p>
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
