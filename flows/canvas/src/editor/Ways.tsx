import { X } from "lucide-react";
import { type Graph, type GraphNode, handleOf, labelOf, routeOf } from "../graph/graph";
import { ERROR, handlesOf, isStart } from "../graph/kinds";
import { IconButton } from "../ui/Button";
import { connect, remove } from "./edits";
import { edit } from "./store";

/** A node's edges as a form, for the keyboard and for small screens. */
export function Ways({ node, graph }: { node: GraphNode; graph: Graph }) {
  const leaving = graph.edges.filter((edge) => edge.source === node.id);
  const handles = new Set([...handlesOf(node), ...leaving.map(handleOf), ...(isStart(node) ? [] : [ERROR])]);
  const labels = new Map(graph.nodes.filter((each) => !isStart(each)).map((each) => [each.id, labelOf(each)]));
  return (
    <details className="q-section" open={handlesOf(node).length > 0}>
      <summary>Leads to</summary>
      {[...handles].map((handle) => (
        <div key={handle} className="q-way">
          <code>{handle ?? "next"}</code>
          <div className="row">
            {leaving
              .filter((edge) => handleOf(edge) === handle)
              .map((edge, index) => (
                <span key={index} className="q-chip">
                  {labels.get(edge.target) ?? edge.target}
                  <IconButton
                    icon={X}
                    label={`Disconnect ${edge.target}`}
                    onClick={() => edit((now) => remove(now, [], [routeOf(edge)]))}
                  />
                </span>
              ))}
            <select
              aria-label={`Connect ${handle ?? "next"} to`}
              value=""
              onChange={({ target }) => edit((now) => connect(now, node.id, handle, target.value))}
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
