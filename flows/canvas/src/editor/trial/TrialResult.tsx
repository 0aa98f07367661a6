import { asList, asObject, asText, type JsonObject, parseOrText } from "../../api/json";
import type { Trial } from "../../api/types";
import { Alert } from "../../ui/Alert";
import { humanize } from "../../ui/format";
import { JsonView } from "../../ui/JsonView";
import { StatusBadge } from "../../ui/Status";
import { formatCost, formatTokens } from "../../ui/usage";

type Request = Trial["requests"][number];

/** For each kind of request, its heading if it was made, and if it was not. */
const HEADINGS: Record<Request["kind"], [string, string]> = {
  model: ["Sent to the model", "Would ask the model"],
  http: ["Sent", "Would send"],
  tool: ["Called", "Would call"],
  node: ["Ran", "Would run"],
  question: ["Asked", "Would ask"],
  timer: ["Waited", "Would wait"],
};

const isEmpty = (value: unknown) => value == null || /^(""|\[\]|\{\})$/.test(JSON.stringify(value));

function Rest({ value }: { value: JsonObject }) {
  const given = Object.entries(value).filter(([, inner]) => !isEmpty(inner));
  return given.length > 0 && <JsonView value={Object.fromEntries(given)} />;
}

function Contents({ kind, contents }: Request) {
  if (kind === "model") {
    const { messages, ...rest } = contents;
    return (
      <>
        {asList(messages)
          .map(asObject)
          .map(({ role, content }, index) => (
            <p key={index} className="q-trial-text">
              <b>{humanize(asText(role))}</b> {asText(content)}
            </p>
          ))}
        <Rest value={rest} />
      </>
    );
  }
  if (kind === "http") {
    const { method, url, body, ...rest } = contents;
    return (
      <>
        <code className="q-trial-text">{`${method} ${url}`}</code>
        <Rest value={{ body: typeof body === "string" ? parseOrText(body) : body, ...rest }} />
      </>
    );
  }
  const { prompt, effect, ...rest } = contents;
  return (
    <>
      {!isEmpty(prompt ?? effect) && <p className="q-trial-text">{asText(prompt ?? effect)}</p>}
      <Rest value={rest} />
    </>
  );
}

export function TrialResult({ trial }: { trial: Trial }) {
  const { status, handle, note, error, requests, usage } = trial;
  const cost = formatCost(usage);
  const result = trial.output ?? trial.writes;
  return (
    <>
      <div className="row">
        {status === "stopped" ? <span className="badge paused">Stopped</span> : <StatusBadge status={status} />}
        {handle && (
          <span>
            Takes <code>{handle}</code>
          </span>
        )}
        <small>{[formatTokens(usage), cost && `Cost: ${cost}`].filter(Boolean).join(" · ")}</small>
      </div>
      {error && <Alert tone={status === "stopped" ? "warning" : "error"}>{error}</Alert>}
      {note && <p className="q-trial-text">{note}</p>}
      {requests.map((request, index) => (
        <details key={index} open={requests.length <= 2 || request.is_held}>
          <summary>
            {HEADINGS[request.kind][+request.is_held]} {request.is_of_child && <small>in {request.node_id}</small>}
          </summary>
          <Contents {...request} />
        </details>
      ))}
      {trial.more_requests > 0 && <p className="q-hint">And {trial.more_requests} more.</p>}
      {!isEmpty(result) && (
        <details open>
          <summary>{trial.output ? "Output" : "Result"}</summary>
          <JsonView value={result} />
        </details>
      )}
    </>
  );
}
