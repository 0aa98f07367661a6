import { Panel } from "@xyflow/react";
import { ArrowLeft } from "lucide-react";
import { useShallow } from "zustand/react/shallow";
import { labelOf } from "../graph/graph";
import { Button } from "../ui/Button";
import { graphAt } from "./inlineGraphs";
import { inspect, openGraph, useEditor } from "./store";

/** Says which graph in place is open, and leads back to the node that holds it. */
export function GraphTrail() {
  const [graph, path] = useEditor(useShallow(({ draft, path }) => [draft.graph, path] as const));
  const labels = path.flatMap((id, depth) => {
    const { nodes } = graphAt(graph, path.slice(0, depth)).shown;
    return nodes.filter((node) => node.id === id).map(labelOf);
  });
  function back() {
    openGraph(path.slice(0, -1));
    inspect(path.at(-1));
  }
  return (
    <Panel position="top-right" className="q-tools q-trail">
      <Button icon={ArrowLeft} variant="quiet" onClick={back}>
        Back
      </Button>
      <span>
        Inside <strong>{labels.join(" › ")}</strong>
      </span>
    </Panel>
  );
}
