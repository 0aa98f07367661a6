import { useMemo } from "react";
import { Alert } from "../ui/Alert";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { merge } from "./merge";
import { authorOf, save, saveCopy, settle } from "./save";
import { type Incoming, useEditor } from "./store";

export function ConflictDialog({ conflict, onClose }: { conflict: Incoming; onClose: () => void }) {
  const mine = useEditor((state) => state.draft.graph);
  const { overlaps } = useMemo(() => merge({ ...conflict, mine }), [conflict, mine]);

  function keep(side: "mine" | "theirs") {
    settle(conflict, side);
    return save();
  }

  return (
    <Dialog title={`Your changes overlap with those of ${authorOf(conflict)}`} onClose={onClose}>
      <p>Everything else is merged, whichever you keep.</p>
      {overlaps.map((overlap, index) => (
        <Alert key={index} tone="warning">
          {overlap}
        </Alert>
      ))}
      <footer>
        <Button variant="quiet" onClick={saveCopy}>
          Save mine as a copy
        </Button>
        <Button onClick={() => keep("theirs")}>Keep theirs</Button>
        <Button onClick={() => keep("mine")}>Keep mine</Button>
      </footer>
    </Dialog>
  );
}
