import { type EdgeProps, type NodeProps, useNodesState } from "@xyflow/react";
import { type KeyboardEvent, memo, useEffect, useState } from "react";
import { Board } from "../graph/Board";
import { CardFrame } from "../graph/CardFrame";
import { useInSight } from "../graph/camera";
import { LinkLine } from "../graph/LinkLine";
import { type Card, type Link, viewOf } from "../graph/view";
import { StatusIcon } from "../ui/Status";
import { duration, sentence } from "../ui/words";
import { shownJournal, useWatched } from "./store";

const LiveCard = memo(({ id, data }: NodeProps<Card>) => {
  const mark = useWatched((state) => shownJournal(state).marks.get(id));
  const ended = useWatched((state) => !!shownJournal(state).ending);
  const corner = mark && (
    <>
      <StatusIcon status={mark.status} />
      {mark.status === "waiting_for_input" && "Needs an answer"}
      {mark.status === "completed" && mark.ms !== undefined && duration(mark.ms)}
      {mark.visits > 1 && <b>×{mark.visits.toLocaleString("en")}</b>}
    </>
  );
  return (
    <CardFrame {...data} tone={mark?.status ?? (ended ? "skipped" : "pending")} corner={corner}>
      {mark?.error && <div className="q-card-note">{sentence(mark.error)}</div>}
      {mark?.text && !mark.error && (
        <div className="q-card-stream">
          <div>{mark.text}</div>
        </div>
      )}
    </CardFrame>
  );
});

function LiveLink(link: EdgeProps<Link>) {
  const tone = useWatched((state) => {
    const { taken, marks } = shownJournal(state);
    return !taken.has(link.id) ? "untaken" : marks.get(link.target)?.status === "running" ? "flowing" : "taken";
  });
  return <LinkLine link={link} tone={tone} />;
}

const NODE_TYPES = { card: LiveCard };
const EDGE_TYPES = { link: LiveLink };
const inspect = (inspected?: string) => useWatched.setState({ inspected });
const onNodeClick = (_: unknown, card: Card) => inspect(card.id);
const onPaneClick = () => inspect();

function onKeyDown({ key, target }: KeyboardEvent) {
  if (key === "Enter" && target instanceof HTMLElement && target.matches(".react-flow__node"))
    inspect(target.dataset.id);
}

export function ExecutionBoard() {
  const [view] = useState(() => viewOf(useWatched.getState().graph));
  const [cards, setCards, onNodesChange] = useNodesState(view.cards);
  const inspected = useWatched((state) => state.inspected);
  const focus = useWatched(({ rewound, journal, execution }) =>
    rewound ? journal.steps[rewound.step]?.entry.data.node_id : execution.current_node_id,
  );
  useInSight(focus);
  useEffect(() => {
    setCards((now) =>
      now.map((card) => (!!card.selected === (card.id === inspected) ? card : { ...card, selected: !card.selected })),
    );
  }, [inspected, setCards]);

  return (
    <Board
      nodes={cards}
      edges={view.links}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      nodesDraggable={false}
      nodesConnectable={false}
      elementsSelectable={false}
      edgesFocusable={false}
      {...{ focus, onNodesChange, onNodeClick, onPaneClick, onKeyDown }}
    />
  );
}
