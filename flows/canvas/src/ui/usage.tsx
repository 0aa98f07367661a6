import { asText } from "../api/json";
import type { Usage } from "../api/types";
import { type GraphNode, labelOf } from "../graph/graph";

export function tokens(usage?: Usage): string {
  const [given, made] = [usage?.input_tokens ?? 0, usage?.output_tokens ?? 0];
  return given + made ? `${given.toLocaleString("en")} in, ${made.toLocaleString("en")} out` : "";
}

/** Nothing if no model was called. */
export function cost(usage?: Usage): string {
  // `parse` keeps a number as it is spelt, such as 0.0, where JavaScript would spell it otherwise.
  const known = Number(asText(usage?.known_cost_usd ?? 0));
  const digits = known && known < 1 ? { maximumSignificantDigits: 3 } : {};
  const money = known.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
  if (usage?.unpriced_calls) return known ? `Unknown, at least ${money}` : "Unknown";
  return tokens(usage) && money;
}

export function UsageTable({ used, nodes }: { used: [string, Usage][]; nodes: GraphNode[] }) {
  const labels = new Map(nodes.map((node) => [node.id, labelOf(node)]));
  return (
    <table className="table q-usage">
      <thead>
        <tr>
          <th scope="col">Node</th>
          <th scope="col">Tokens</th>
          <th scope="col">Cost</th>
        </tr>
      </thead>
      <tbody>
        {used.map(([id, usage]) => (
          <tr key={id}>
            <td>{labels.get(id) ?? id}</td>
            <td>{tokens(usage)}</td>
            <td>{cost(usage)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
