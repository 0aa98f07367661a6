import { showError } from "./Toasts";
import { useAction } from "./useAction";

type Props = { label: string; on: boolean; disabled?: boolean; onChange: (on: boolean) => Promise<unknown> };

export function Toggle({ label, on, disabled, onChange }: Props) {
  const { run } = useAction(showError, { holdsDialog: false });
  return (
    <button
      type="button"
      className="q-toggle"
      role="switch"
      aria-checked={on}
      aria-label={label}
      disabled={disabled}
      onClick={() => run(() => onChange(!on))}
    >
      <i />
      <span>{on ? "Active" : "Inactive"}</span>
    </button>
  );
}
