import { useEffect, useRef, useState } from "react";
import type { Question } from "../api/types";
import "../styles/questions.css";
import { BudgetCard, oncePerBudget } from "./BudgetCard";
import { refresh, useExecution } from "./store";

const QUESTIONS_AT_ONCE = 20;

/** Each card has one element, which moves between the panels with whatever has been typed into it. */
const elements = new Map<string, HTMLElement>();

/** Returns the element that the frame's cards.js fills with the server's card, sends and keeps current. */
function elementOf(waitId: string): HTMLElement {
  let element = elements.get(waitId);
  if (!element) {
    element = Object.assign(document.createElement("div"), { className: "ask" });
    Object.assign(element.dataset, { card: waitId, live: "" });
    element.addEventListener("qadra:card", () => void refresh());
    elements.set(waitId, element);
  }
  return element;
}

/** Shows what the execution and its children wait for or, with `nodeId`, what one of its own nodes does. */
export function Questions({ nodeId }: { nodeId?: string }) {
  const { id, waiting } = useExecution((state) => state.execution);
  const isInView = useExecution((state) => !!nodeId || !state.inspected);
  const own = waiting.filter((each) => !nodeId || (each.execution_id === id && each.node_id === nodeId));
  const asked = own.filter((each) => each.kind !== "budget");

  // A card that has been shown stays, and new ones go below it, so that none takes another's place under the pointer.
  const [shown, setShown] = useState<Question[]>([]);
  const unshown = asked.filter((each) => !shown.some(({ wait_id }) => wait_id === each.wait_id));
  const room = QUESTIONS_AT_ONCE - (asked.length - unshown.length);
  if (room > 0 && unshown.length > 0) setShown([...shown, ...unshown.slice(0, room)]);

  const waitIds = asked.map((each) => each.wait_id).join();
  useEffect(() => void dispatchEvent(new CustomEvent("qadra:cards", { detail: waitIds })), [waitIds]);

  return (
    <>
      {shown.map(({ wait_id, execution_id }) => (
        <Slot key={wait_id} waitId={wait_id} isOwn={execution_id === id} isInView={isInView} />
      ))}
      {unshown.length > 0 && <p className="q-hint">{unshown.length} more wait behind these.</p>}
      {oncePerBudget(own).map((question) => (
        <BudgetCard key={question.wait_id} question={question} />
      ))}
    </>
  );
}

function Slot({ waitId, isOwn, isInView }: { waitId: string; isOwn: boolean; isInView: boolean }) {
  const slot = useRef<HTMLElement>(null);
  useEffect(() => {
    if (isInView) slot.current?.append(elementOf(waitId));
  }, [waitId, isInView]);
  return <article ref={slot} className="q-question q-ask" data-own={isOwn} />;
}
