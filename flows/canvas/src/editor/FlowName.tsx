import { type KeyboardEvent, useState } from "react";
import { useShallow } from "zustand/react/shallow";
import { api } from "../api/client";
import type { Dependents, Page } from "../api/types";
import { DependentList } from "../lists/DependentList";
import { ConfirmDialog } from "../ui/ConfirmDialog";
import { showError } from "../ui/Toasts";
import { changeSettings, inTurn, sendSettings } from "./save";
import { useEditor } from "./store";

const forgetTyped = () => useEditor.setState({ typedName: undefined });

/** Shows the flow's name. A new one takes effect on leaving the box, after a warning if others use the old one. */
export function FlowName() {
  const [flow, typed, readOnly] = useEditor(
    useShallow((state) => [state.flow, state.typedName, state.readOnly] as const),
  );
  const [dependents, setDependents] = useState<Dependents[]>();
  const name = typed?.trim();

  async function rename() {
    if (!name || name === flow.name) return forgetTyped();
    try {
      const { results } = await api.get<Page<Dependents>>(`/flows/${flow.id}/dependents?action=rename`);
      if (results.length) return setDependents(results);
      await sendSettings({ name });
    } catch (error) {
      showError(error);
    }
    forgetTyped();
  }

  function onKeyDown({ key, currentTarget }: KeyboardEvent<HTMLInputElement>) {
    if (key === "Enter") currentTarget.blur();
    if (key === "Escape") forgetTyped();
  }

  function onClose() {
    setDependents(undefined);
    forgetTyped();
  }

  return (
    <>
      <input
        className="q-name"
        aria-label="Flow name"
        maxLength={200}
        readOnly={readOnly}
        value={typed ?? flow.name}
        onChange={({ target }) => useEditor.setState({ typedName: target.value })}
        onKeyDown={onKeyDown}
        onBlur={() => typed !== undefined && !dependents && inTurn(rename)}
      />
      {dependents && (
        <ConfirmDialog
          title={`Rename ${flow.name} to ${name}?`}
          action="Rename the flow"
          details={<DependentList rows={dependents} />}
          onConfirm={() => changeSettings({ name })}
          onClose={onClose}
        >
          The new name takes effect at once, and others know the flow by its old one.
        </ConfirmDialog>
      )}
    </>
  );
}
