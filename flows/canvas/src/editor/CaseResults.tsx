import type { CaseResult } from "../api/types";
import { Button } from "../ui/Button";
import { capitalize } from "../ui/format";
import { StatusIcon } from "../ui/Status";

type OnShow = (nodeName: string) => void;

/** Lists each case that was run, with what it found. */
export function CaseResults({ results, onShow }: { results: CaseResult[]; onShow?: OnShow }) {
  return (
    <ul className="q-cases">
      {results.map((result) => (
        <li key={result.name}>
          <StatusIcon status={result.passed ? "completed" : "failed"} />
          <div>
            <p className="q-case-name">{result.name}</p>
            <CaseFindings result={result} onShow={onShow} />
            <Ignored places={result.ignored} />
          </div>
        </li>
      ))}
    </ul>
  );
}

/** Shows how a replay differs from its case: in what happened, and in what nodes would send. */
export function CaseFindings({ result, onShow }: { result: CaseResult; onShow?: OnShow }) {
  const showButton = (name?: string | null) =>
    name &&
    onShow && (
      <Button variant="quiet" onClick={() => onShow(name)}>
        Show the node
      </Button>
    );
  return (
    <>
      {result.differences.map(({ message, node_id }) => (
        <p key={message} className="errorlist">
          {node_id ? capitalize(message) : message} {showButton(node_id)}
        </p>
      ))}
      {result.changes.map(({ node_id, option, diff }) => (
        <div key={`${node_id} ${option}`} className="q-case-change">
          <p>
            Node “{node_id}” would now send another <code>{option}</code>. {showButton(node_id)}
          </p>
          <pre>{diff.split("\n").map(diffLine)}</pre>
        </div>
      ))}
    </>
  );
}

function diffLine(line: string, index: number) {
  const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
  return <Line key={index}>{line}</Line>;
}

export function Ignored({ places }: { places: string[] }) {
  return places.length > 0 && <p className="q-hint">It does not check {places.join(", ")}.</p>;
}
