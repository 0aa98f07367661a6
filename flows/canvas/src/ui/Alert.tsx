import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { capitalize } from "./format";

export function Alert({ tone, children }: { tone?: "error" | "warning"; children: ReactNode }) {
  return (
    <div className={`message ${tone ?? ""}`} role={tone === "error" ? "alert" : undefined}>
      {typeof children === "string" ? capitalize(children) : children}
    </div>
  );
}

export function EmptyState({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}
