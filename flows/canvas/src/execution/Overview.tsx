import { useState } from "react";
import type { Usage } from "../api/types";
import { JsonView } from "../ui/JsonView";
import { Notice } from "../ui/Notice";
import { cost, tokens, UsageTable } from "../ui/usage";
import { between, duration } from "../ui/words";
import { Fact, MomentView, Section } from "./facts";
import { QuestionCard } from "./QuestionCard";
import { Derived, Origin } from "./Relatives";
import { useWatched } from "./store";
import { Steps } from "./Timeline";

const TABS = ["Summary", "Steps", "State"] as const;

export function Overview() {
  const isRewound = useWatched((state) => !!state.rewound);
  const [picked, pick] = useState<(typeof TABS)[number]>();
  const tab = picked ?? (isRewound ? "State" : "Summary");
  return (
    <>
      <div className="q-tabs" role="tablist">
        {TABS.map((name) => (
          <button type="button" key={name} role="tab" aria-selected={name === tab} onClick={() => pick(name)}>
            {name}
          </button>
        ))}
      </div>
      {/* It stays mounted, so that a half-written answer survives a look at another tab. */}
      <div className="q-panel-body" hidden={tab !== "Summary"}>
        <Summary />
      </div>
      {tab === "Steps" && <Steps />}
      {tab === "State" && <State />}
    </>
  );
}

const QUESTIONS_AT_ONCE = 20;

function Summary() {
  const execution = useWatched((state) => state.execution);
  const { waiting, error, output, withheld, started_at, completed_at } = execution;
  const nodes = useWatched((state) => state.graph.nodes);
  const used = Object.entries(execution.node_states).flatMap(([id, { usage }]): [string, Usage][] =>
    usage ? [[id, usage]] : [],
  );
  return (
    <>
      <Origin />
      {waiting.slice(0, QUESTIONS_AT_ONCE).map((question) => (
        <QuestionCard key={question.wait_id} question={question} />
      ))}
      {waiting.length > QUESTIONS_AT_ONCE && (
        <p className="q-hint">{waiting.length - QUESTIONS_AT_ONCE} more wait behind these.</p>
      )}
      {error && <Notice tone="error">{error}</Notice>}
      {withheld && <Notice>You may see how this execution goes, but not its data.</Notice>}
      {output && (
        <Section title="Output">
          <JsonView value={output} empty="It is empty." />
        </Section>
      )}
      <dl className="facts">
        <Fact name="Started by">{execution.triggered_by}</Fact>
        <Fact name="Started">{new Date(execution.created_at).toLocaleString()}</Fact>
        <Fact name="Took">{started_at && completed_at && duration(between(started_at, completed_at))}</Fact>
        <Fact name="Tokens">{tokens(execution.usage)}</Fact>
        <Fact name="Cost">{cost(execution.usage)}</Fact>
      </dl>
      {used.length > 0 && (
        <Section title="Cost by node">
          <UsageTable used={used} nodes={nodes} />
        </Section>
      )}
      <Derived />
      {!withheld && (
        <Section title="Input">
          <JsonView value={execution.input} empty="None." />
        </Section>
      )}
    </>
  );
}

function State() {
  const { execution, journal, rewound } = useWatched();
  const seq = rewound?.journal.seq ?? journal.seq;
  return (
    <div className="q-panel-body">
      <Section title={rewound ? `State after step ${rewound.step + 1}` : "State"}>
        {execution.withheld ? (
          <Notice>You may not see this execution’s state.</Notice>
        ) : (
          <MomentView seq={seq} part="state" empty="It is empty." />
        )}
      </Section>
    </div>
  );
}
