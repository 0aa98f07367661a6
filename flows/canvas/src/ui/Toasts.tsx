import { X } from "lucide-react";
import { create } from "zustand";
import { capitalize } from "./format";

type Toast = { text: string; isError: boolean };

const useToast = create<{ toast?: Toast }>(() => ({}));
const dismiss = () => useToast.setState({ toast: undefined });

export function showToast(text: string) {
  const toast = { text, isError: false };
  useToast.setState({ toast });
  setTimeout(() => useToast.getState().toast === toast && dismiss(), 3000);
}

/** Shows a toast that stays until it is dismissed. */
export const showAlert = (text: string) => useToast.setState({ toast: { text, isError: true } });

export const showError = (error: unknown) => showAlert(capitalize((error as Error).message));

export function Toasts() {
  const { toast } = useToast();
  return (
    <div className="q-toasts" aria-live="polite">
      {toast && (
        <div className="q-toast" role={toast.isError ? "alert" : undefined}>
          {toast.text}
          <button type="button" aria-label="Dismiss" onClick={dismiss}>
            <X />
          </button>
        </div>
      )}
    </div>
  );
}
