import { handleOf, keyOf, labelOf } from "../graph/graph";
import { capitalize, humanize } from "../ui/format";
import { type Change, type ChangedOption, type Difference, isEmpty, splitAtChange } from "./difference";

const BADGES = { added: "success", changed: "info", removed: "danger" };

const Badge = ({ change }: { change: Change }) => (
  <span className={`badge ${BADGES[change]}`}>{capitalize(change)}</span>
);

/** Lists what differs between two graphs. The nodes of a graph in place are not drawn, so they cannot be picked. */
export function ChangeList({ difference, onPick }: { difference: Difference; onPick?: (id: string) => void }) {
  const { graph, nodes, edges, notes, others } = difference;
  const labels = new Map(graph.nodes.map((node) => [node.id, labelOf(node)]));
  return (
    <ul className="q-changes" aria-label={onPick ? "Changes" : undefined}>
      {[...nodes].map(([id, { change, options }]) => (
        <li key={id}>
          <Badge change={change} />{" "}
          {onPick ? (
            <button type="button" className="q-link" onClick={() => onPick(id)}>
              {labels.get(id)}
            </button>
          ) : (
            labels.get(id)
          )}
          {change !== "removed" && <Options options={options} />}
        </li>
      ))}
      {graph.edges.map((edge) => {
        const [change, handle] = [edges.get(keyOf(edge)), handleOf(edge)];
        return (
          change && (
            <li key={keyOf(edge)}>
              <Badge change={change} /> the edge from {labels.get(edge.source)}
              {handle ? ` (${handle})` : ""} to {labels.get(edge.target)}
            </li>
          )
        );
      })}
      {notes.map(({ id, change, before, after }) => (
        <li key={id}>
          <Badge change={change} /> a note
          <Values before={before} after={after} />
        </li>
      ))}
      {others.length > 0 && (
        <li>
          <Badge change="changed" /> the graph’s own keys
          <Options options={others} />
        </li>
      )}
      {isEmpty(difference) && <li className="q-hint">No node, setting, edge or note differs.</li>}
    </ul>
  );
}

function Options({ options }: { options: ChangedOption[] }) {
  return (
    <dl>
      {options.map(({ path: [option = "", ...keys], before, after, inside }) => (
        <div key={JSON.stringify([option, keys])}>
          <dt>{[humanize(option), ...keys].join(" › ")}</dt>
          <dd>{inside ? <ChangeList difference={inside} /> : <Values before={before} after={after} />}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Text is shown as it was typed, unless its counterpart is not text: `12` and `"12"` must not look the same. */
function Values({ before, after }: { before: unknown; after: unknown }) {
  const isText = [before, after].every((value) => value === undefined || typeof value === "string");
  const [old, now] = [before, after].map((value) => (isText ? (value as string) : JSON.stringify(value, null, 1)));
  return (
    <>
      {old !== undefined && <del>{marked(old, now)}</del>}
      {now !== undefined && <ins>{marked(now, old)}</ins>}
    </>
  );
}

/** One changed word is hard to find in a long prompt, so the part that differs is marked. */
function marked(text: string, other = "") {
  const [head, changed, tail] = splitAtChange(text, other);
  if (!changed || changed === text) return text;
  return (
    <>
      {head}
      <mark>{changed}</mark>
      {tail}
    </>
  );
}
