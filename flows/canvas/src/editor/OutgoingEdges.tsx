import { X } from "lucide-react";
import { type Graph, type GraphNode, handleOf, keyOf, labelOf } from "../graph/graph";
import { ERROR_HANDLE, handlesOf, isStart } from "../graph/nodeTypes";
import { IconButton } from "../ui/Button";
import { connect, remove } from "./edits";
import { editGraph } from "./store";

/** Shows a node's outgoing edges as a form, for keyboard users and small screens. */
export function OutgoingEdges({ node, graph }: { node: GraphNode; graph: Graph }) {
  const outgoing = graph.edges.filter((edge) => edge.source === node.id);
  const handles = new Set([...handlesOf(node), ...outgoing.map(handleOf), ...(isStart(node) ? [] : [ERROR_HANDLE])]);
  const labels = new Map(graph.nodes.filter((each) => !isStart(each)).map((each) => [each.id, labelOf(each)]));
  return (
    <details className="q-section" open={handlesOf(node).length > 0}>
      <summary>Leads to</summary>
      {[...handles].map((handle) => (
        <div key={handle} className="q-outgoing">
          <code>{handle ?? "next"}</code>
          <div className="row">
            {outgoing
              .filter((edge) => handleOf(edge) === handle)
              .map((edge, index) => (
                <span key={index} className="q-chip">
                  {labels.get(edge.target) ?? edge.target}
                  <IconButton
                    icon={X}
                    label={`Disconnect ${edge.target}`}
                    onClick={() => editGraph((now) => remove(now, [], [keyOf(edge)]))}
                  />
                </span>
              ))}
            <select
              aria-label={`Connect ${handle ?? "next"} to`}
              value=""
              onChange={({ target }) => editGraph((now) => connect(now, node.id, handle, target.value))}
            >
              <option value="">Connect…</option>
              {[...labels].map(([id, label]) => (
                <option key={id} value={id}>
                  {label}
                </option>
              ))}
            </select>
          </div>
        </div>
      ))}
    </details>
  );
}
