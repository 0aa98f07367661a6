// Showing a reply: first its stream as it comes, and then the server's drawing of it.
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
  if (waitsOf(fresh) !== waitsOf(reply)) recount();
  // A question that still waits keeps its form, with whatever has been typed into it.
  const focused = document.activeElement;
  for (const question of reply.querySelectorAll("[data-question]")) {
    fresh.querySelector(`[data-question="${question.dataset.question}"]`)?.replaceWith(question);
  }
  drawn.set(fresh, gist);
  reply.replaceWith(fresh);
  if (fresh.contains(focused)) focused.focus();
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
