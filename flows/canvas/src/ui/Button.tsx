import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { showError } from "./Toasts";
import { useAction } from "./useAction";

type Props = Omit<ComponentProps<"button">, "onClick"> & {
  icon?: LucideIcon;
  variant?: "primary" | "danger" | "quiet";
  /** If the handler returns a promise, the button ignores clicks until that settles, and shows its error. */
  onClick?: () => unknown;
};

export function Button({ icon: Icon, variant, onClick, children, ...rest }: Props) {
  const { busy, run } = useAction(showError, { holdsDialog: false });
  const click = () => onClick && run(onClick);
  return (
    <button type="button" className={`button ${variant ?? ""}`} aria-busy={busy} onClick={click} {...rest}>
      {Icon && <Icon />}
      {children && <span>{children}</span>}
    </button>
  );
}

export function IconButton({ label, keys, ...rest }: Props & { label: string; keys?: string }) {
  const title = keys ? `${label} (${keys})` : label;
  return <Button className="button quiet q-square" aria-label={label} title={title} {...rest} />;
}
