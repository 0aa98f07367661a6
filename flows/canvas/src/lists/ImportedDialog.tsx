import { urls } from "../api/client";
import type { Flow } from "../api/types";
import { Dialog } from "../ui/Dialog";
import { ProblemList } from "../ui/ProblemList";

/** Shows an import's warnings. Those about what was left out of the file are given only this once. */
export function ImportedDialog({ flow, onClose }: { flow: Flow; onClose: () => void }) {
  return (
    <Dialog title={`${flow.name} was imported, with warnings`} onClose={onClose}>
      <ProblemList problems={flow.problems} />
      <footer>
        <a className="button primary" href={urls.flow(flow.id)}>
          Open the flow
        </a>
      </footer>
    </Dialog>
  );
}
