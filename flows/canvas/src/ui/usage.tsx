import { asText } from "../api/json";
import type { Usage } from "../api/types";
import { type GraphNode, labelOf } from "../graph/graph";

export function formatTokens(usage?: Usage): string {
  const [input, output] = [usage?.input_tokens ?? 0, usage?.output_tokens ?? 0];
  return input + output ? `${input.toLocaleString("en")} in, ${output.toLocaleString("en")} out` : "";
}

/** Formats the cost in dollars, or returns an empty string if no model was called. */
export function formatCost(usage?: Usage): string {
  // `parse` keeps a number as it is spelt, such as 0.0, where JavaScript would spell it otherwise.
  const known = Number(asText(usage?.known_cost_usd ?? 0));
  const digits = known && known < 1 ? { maximumSignificantDigits: 3 } : {};
  const money = known.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
  if (usage?.unpriced_calls) return known ? `Unknown, at least ${money}` : "Unknown";
  return formatTokens(usage) && money;
}

/** Adds up the figures that `formatTokens` and `formatCost` show. */
export function totalUsage(usages: Usage[]): Usage {
  const keys = ["input_tokens", "output_tokens", "known_cost_usd", "unpriced_calls"] as const;
  const sum = (key: keyof Usage) => usages.reduce((total, usage) => total + Number(asText(usage[key] ?? 0)), 0);
  return Object.fromEntries(keys.map((key) => [key, sum(key)]));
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
            <td>{formatTokens(usage)}</td>
            <td>{formatCost(usage)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
