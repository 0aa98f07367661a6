import { showError } from "./Toasts";

type Props = { label: string; on: boolean; disabled?: boolean; onChange: (on: boolean) => Promise<unknown> };

export function Toggle({ label, on, disabled, onChange }: Props) {
  return (
    <button
      type="button"
      className="q-toggle"
      role="switch"
      aria-checked={on}
      aria-label={label}
      disabled={disabled}
      onClick={() => onChange(!on).catch(showError)}
    >
      <i />
      <span>{on ? "Active" : "Inactive"}</span>
    </button>
  );
}
