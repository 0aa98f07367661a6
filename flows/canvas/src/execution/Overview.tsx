import { useState } from "react";
import type { Me, Usage } from "../api/types";
import { Alert } from "../ui/Alert";
import { elapsedMs, formatDuration } from "../ui/format";
import { JsonView } from "../ui/JsonView";
import { Moment } from "../ui/Time";
import { formatCost, formatTokens, UsageTable } from "../ui/usage";
import { Canceller, TriggerName } from "./Causes";
import { Detail, Section, StateView } from "./Details";
import { FailedItems } from "./FailedItems";
import { Questions } from "./Questions";
import { ReplayList, ReplayOrigin } from "./ReplayLinks";
import { useExecution } from "./store";
import { StepList } from "./Timeline";

const TABS = ["Summary", "Steps", "State"] as const;

export function Overview({ me }: { me: Me }) {
  const isRewound = useExecution((state) => !!state.rewound);
  const [picked, setPicked] = useState<(typeof TABS)[number]>();
  const tab = picked ?? (isRewound ? "State" : "Summary");
  return (
    <>
      <div className="q-tabs" role="tablist">
        {TABS.map((name) => (
          <button type="button" key={name} role="tab" aria-selected={name === tab} onClick={() => setPicked(name)}>
            {name}
          </button>
        ))}
      </div>
      {/* The summary stays mounted, so that a half-written answer survives a look at another tab. */}
      <div className="q-panel-body" hidden={tab !== "Summary"}>
        <SummaryTab me={me} />
      </div>
      {tab === "Steps" && <StepList />}
      {tab === "State" && <StateTab />}
    </>
  );
}

function SummaryTab({ me }: { me: Me }) {
  const execution = useExecution((state) => state.execution);
  const { error, output, withheld, started_at, completed_at, trigger_id, trigger_name } = execution;
  const cancel = useExecution(({ journal }) =>
    journal.endedBy === "flow_cancelled" ? journal.events.at(-1) : undefined,
  );
  const forkSeq = useExecution(({ journal }) => execution.origin_kind === "fork" && journal.replayEvent?.seq);
  const nodes = useExecution((state) => state.graph.nodes);
  const used = Object.entries(execution.node_states).flatMap(([id, { usage }]): [string, Usage][] =>
    usage ? [[id, usage]] : [],
  );
  return (
    <>
      <ReplayOrigin />
      <Questions />
      <FailedItems me={me} />
      {execution.missing_node_types.length > 0 && (
        <Alert>
          This execution waits for a worker that has the node type {execution.missing_node_types.join(", ")}. Ask your
          system administrator to install it on a worker, or cancel the execution.
        </Alert>
      )}
      {error && <Alert tone="error">{error}</Alert>}
      {withheld && <Alert>You may see how this execution goes, but not its data.</Alert>}
      {output && (
        <Section title="Output">
          <JsonView value={output} empty="It is empty." />
        </Section>
      )}
      <dl className="facts">
        <Detail name="Started by">{execution.triggered_by}</Detail>
        <Detail name="Trigger">{trigger_name && <TriggerName me={me} id={trigger_id} name={trigger_name} />}</Detail>
        <Detail name="Started">
          <Moment at={execution.created_at} />
        </Detail>
        <Detail name="Cancelled by">{cancel && <Canceller execution={execution} by={cancel.data.by} />}</Detail>
        <Detail name="Took">{started_at && completed_at && formatDuration(elapsedMs(started_at, completed_at))}</Detail>
        <Detail name="Tokens">{formatTokens(execution.usage)}</Detail>
        <Detail name="Cost">{formatCost(execution.usage)}</Detail>
      </dl>
      {used.length > 0 && (
        <Section title="Cost by node">
          <UsageTable used={used} nodes={nodes} />
        </Section>
      )}
      <ReplayList />
      {!withheld && !!forkSeq && (
        <Section title="State at the fork">
          <StateView seq={forkSeq} part="state" empty="It is empty." />
        </Section>
      )}
      {!withheld && (
        <Section title={forkSeq ? "Input before the fork" : "Input"}>
          <JsonView value={execution.input} empty="None." />
        </Section>
      )}
    </>
  );
}

function StateTab() {
  const { execution, journal, rewound } = useExecution();
  const seq = rewound?.journal.seq ?? journal.seq;
  return (
    <div className="q-panel-body">
      <Section title={rewound ? `State after step ${rewound.step + 1}` : "State"}>
        {execution.withheld ? (
          <Alert>You may not see this execution’s state.</Alert>
        ) : (
          <StateView seq={seq} part="state" empty="It is empty." />
        )}
      </Section>
    </div>
  );
}
