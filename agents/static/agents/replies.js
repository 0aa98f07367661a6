// Showing a reply: first its stream as it comes, and then the server's drawing of it.
import { keepingPlace } from "../qadra/steady.js";
import { getPage } from "./requests.js";

const NODE_STATES = { node_started: "running", node_completed: "completed", node_failed: "failed", node_waiting: "waiting" };

const drawn = new WeakMap();

const gistOf = (reply) => reply.textContent + [...reply.querySelectorAll(".nodes li")].map((node) => node.className);
const waitsOf = (reply) => [...reply.querySelectorAll("[data-question]")].map((each) => each.dataset.question).join();

export const recount = () => dispatchEvent(new Event("qadra:counts"));

export async function redraw(conversation, reply) {
  const fresh = (await getPage(`/chat/${conversation}/messages/${reply.dataset.id}/`)).querySelector(".reply");
  const gist = gistOf(fresh);
  if (!reply.isConnected || drawn.get(reply) === gist) return;
  const hasChanged = waitsOf(fresh) !== waitsOf(reply);
  const focused = document.activeElement;
  const replace = () => {
    // A card stays, with its height and whatever has been typed into it, and its own script keeps it current.
    for (const card of reply.querySelectorAll("[data-card]")) {
      fresh.querySelector(`[data-card="${card.dataset.card}"]`)?.replaceWith(card);
    }
    reply.replaceWith(fresh);
  };
  drawn.set(fresh, gist);
  // The thread follows its end, unless that would move a form that is still to be sent.
  if (fresh.querySelector("[data-card] form")) keepingPlace(replace);
  else replace();
  if (fresh.contains(focused)) focused.focus({ preventScroll: true });
  if (hasChanged) for (const name of ["qadra:counts", "qadra:cards"]) dispatchEvent(new Event(name));
}

// Returns the function that shows one event in this reply. The agent and each node write paragraphs of their own.
export function liveView(reply) {
  const [steps, paragraphs] = [new Map(), new Map()];
  const add = (selector, tag) => reply.querySelector(selector).appendChild(document.createElement(tag));

  function mark(key, label, status) {
    if (!steps.has(key)) steps.set(key, add(".nodes", "li"));
    Object.assign(steps.get(key), { textContent: label, className: status });
  }

  return ({ event, data }) => {
    const writer = `${data.execution_id} ${data.node_id}`;
    if (event === "token" || event === "node_token") {
      if (!paragraphs.has(writer)) paragraphs.set(writer, add(".written", "p"));
      return paragraphs.get(writer).append(data.text);
    }
    paragraphs.delete(writer);
    if (event in NODE_STATES) mark(writer, data.label, NODE_STATES[event]);
    else if (event === "step" && data.name !== "think") mark(data.label, data.label, data.status);
  };
}
