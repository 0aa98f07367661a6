import { Ellipsis } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { IconButton } from "./Button";

/** Shows a drop-down menu, whose children are buttons and links. */
export function Menu({ label, children }: { label: string; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  const menu = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!open) return;
    const controller = new AbortController();
    const options = { signal: controller.signal };
    const opener = menu.current?.querySelector("button");
    addEventListener("click", (event) => opener?.contains(event.target as Node) || setOpen(false), options);
    addEventListener("keydown", (event) => event.key === "Escape" && setOpen(false), options);
    return () => controller.abort();
  }, [open]);
  return (
    <div className="q-menu" ref={menu}>
      <IconButton icon={Ellipsis} label={label} aria-expanded={open} onClick={() => setOpen(!open)} />
      {open && <div className="q-menu-items">{children}</div>}
    </div>
  );
}
