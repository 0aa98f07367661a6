import { ChevronLeft, ChevronRight, GitFork } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { labelOf } from "../graph/graph";
import { Button, IconButton } from "../ui/Button";
import { formatDuration, pluralize } from "../ui/format";
import { StatusIcon } from "../ui/Status";
import { ForkDialog } from "./ReplayDialogs";
import { rewind, useExecution } from "./store";

/** Shows a slider over the steps. Its right end, one past the last step, is the present. */
export function Timeline({ mayFork }: { mayFork: boolean }) {
  const { journal, rewound } = useExecution();
  const total = journal.steps.length;
  const at = rewound?.step ?? total;
  // The fork's point is fixed when its dialog opens, because a running execution moves on.
  const [point, setPoint] = useState<{ seq: number; after?: string }>();
  const here = () => ({
    seq: (rewound?.journal ?? journal).seq,
    after: rewound && journal.steps[at]?.event.data.node_id,
  });
  return (
    <div className="q-timeline">
      <IconButton icon={ChevronLeft} label="Previous step" disabled={at === 0} onClick={() => rewind(at - 1)} />
      <IconButton icon={ChevronRight} label="Next step" disabled={!rewound} onClick={() => rewind(at + 1)} />
      <input
        type="range"
        aria-label="Timeline"
        min={0}
        max={total}
        value={at}
        onChange={({ target }) => rewind(target.valueAsNumber)}
      />
      <output>
        {rewound ? `Step ${(at + 1).toLocaleString("en")} of ${total.toLocaleString("en")}` : pluralize(total, "step")}
      </output>
      <Button variant="quiet" disabled={!rewound} onClick={() => rewind()}>
        Latest
      </Button>
      {mayFork && (
        <Button
          icon={GitFork}
          disabled={!total}
          title="Go on from this step, in a new execution"
          onClick={() => setPoint(here())}
        >
          Fork
        </Button>
      )}
      {point && <ForkDialog {...point} onClose={() => setPoint(undefined)} />}
    </div>
  );
}

const ROW = 32;
const ROWS_DRAWN = 60;

/** Lists the execution's steps, and renders only the rows that are in view. */
export function StepList() {
  const { journal, graph, rewound } = useExecution();
  const [top, setTop] = useState(0);
  const list = useRef<HTMLDivElement>(null);
  const current = rewound?.step;
  useEffect(() => {
    const box = list.current;
    if (!box || current === undefined) return;
    box.scrollTop = Math.min(current * ROW, Math.max(box.scrollTop, (current + 1) * ROW - box.clientHeight));
  }, [current]);
  const labels = new Map(graph.nodes.map((node) => [node.id, labelOf(node)]));
  const first = Math.max(0, Math.floor(top / ROW) - 5);
  return (
    <div className="q-steps" ref={list} onScroll={({ currentTarget }) => setTop(currentTarget.scrollTop)}>
      <div style={{ height: journal.steps.length * ROW, paddingTop: first * ROW }}>
        {journal.steps.slice(first, first + ROWS_DRAWN).map(({ event, status, ms }, offset) => (
          <button
            type="button"
            key={event.seq}
            style={{ height: ROW }}
            aria-current={first + offset === current}
            onClick={() => rewind(first + offset)}
          >
            <small>{first + offset + 1}</small>
            <StatusIcon status={status} />
            <span>
              {labels.get(event.data.node_id ?? "")} {event.data.handle && <code>{event.data.handle}</code>}
            </span>
            <small>{ms !== undefined && formatDuration(ms)}</small>
          </button>
        ))}
      </div>
    </div>
  );
}
