// The chat page's controls. The server draws every message; this sends one, and keeps the replies current.
import { keepDraft, readDraft } from "../qadra/drafts.js";
import { Problem, unreachable } from "../qadra/requests.js";
import { liveView, recount, redraw } from "./replies.js";
import { events, getPage, post } from "./requests.js";

const POLL_MS = 1500;

const entries = document.querySelector(".entries");
const composer = document.querySelector(".composer");
const problem = composer.querySelector(".problem");
const { content, partner, connection, send: sendButton } = composer.elements;
let conversation = document.querySelector("main").dataset.conversation;
let unconfirmed = ""; // text that has left the box, and that the server has not yet taken
let lastTry = {}; // a message whose request failed may have arrived, so it is sent again under the same key
let isPollFailing = false;

function complain(error) {
  problem.querySelector("[role=alert]").textContent = error.message;
  for (const remedy of problem.querySelectorAll("[data-remedy]")) remedy.hidden = remedy.dataset.remedy !== error.code;
  problem.hidden = false;
}

// Each of these buttons is disabled while the work lasts, so a second press does nothing.
async function press(buttons, work) {
  if (buttons.some((button) => button.disabled)) return;
  problem.hidden = true;
  const working = work();
  for (const button of buttons) button.disabled = true;
  await working.catch(complain);
  for (const button of buttons) button.disabled = false;
  showWhatIsAnswered();
}

const draft = () => [unconfirmed, content.value].filter(Boolean).join("\n");

// A message answers a pinned flow's question only if the page shows exactly one that it could answer.
function answerable() {
  const questions = entries.querySelectorAll("[data-takes-message]");
  return questions.length === 1 ? questions[0].dataset.question : undefined;
}

function showWhatIsAnswered() {
  composer.querySelector(".answering").hidden = !answerable();
}

// Returns the reply's id and the rest of its stream, once the server has taken the request.
async function begin(path, body, headers) {
  const stream = events(await post(path, body, { Accept: "text/event-stream", ...headers }));
  const { value: first } = await stream.next();
  if (first?.event !== "message_started") throw unreachable();
  return { id: first.data.id, stream };
}

// A reply that is on the page already, as one is whose question has been answered, goes on in its place.
async function follow({ id, stream }, text) {
  const [said, reply] = document.querySelector("#exchange").content.cloneNode(true).children;
  const find = () => entries.querySelector(`[data-id="${id}"]`);
  if (find()) await refresh([find()]);
  const earlier = find();
  [said.textContent, reply.dataset.id] = [text, id];
  for (const stale of entries.querySelectorAll("[data-if-latest]")) stale.remove();
  reply.prepend(...(earlier?.querySelectorAll(".question.closed") ?? []));
  if (earlier) earlier.replaceWith(reply);
  else entries.append(said, reply);
  entries.parentElement.scrollTop = 0;
  showWhatIsAnswered();
  const show = liveView(reply);
  for await (const message of stream) {
    if (message.event === "access_ended") complain(new Problem(message.data.message));
    else show(message);
  }
  reply.dataset.live = ""; // if the stream broke, the reply goes on without it, and polling finds it
  recount();
  await refresh([reply]);
}

function chosenPartner() {
  const [kind, name] = partner.value.split(":");
  const pinned = kind ? { [kind]: name } : {};
  return connection.parentElement.hidden ? pinned : { ...pinned, connection: connection.value };
}

async function deliver(text, options) {
  const pinned = conversation ? {} : chosenPartner();
  const what = JSON.stringify([text, pinned]);
  if (lastTry.what !== what) lastTry = { what, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const id = conversation || (lastTry.opened ??= (await (await post("", pinned)).json()).id);
  // A text that may have arrived is sent again for the same question, or for none, whatever the page shows by then.
  const body = { content: text, ...options, ...(lastTry.answers ??= { wait_id: options.wait_id }) };
  const begun = await begin(`/${id}/messages`, body, { "Idempotency-Key": lastTry.key }).catch((error) => {
    if (["not_waiting", "needs_form", "flow_unfinished"].includes(error.code)) delete lastTry.answers;
    throw error;
  });
  lastTry = {};
  if (!conversation) enter(id);
  return begun;
}

// The box is emptied at once, so that what is typed next is the next message. A refused text comes back before it.
async function send(options) {
  const text = content.value;
  if (!text.trim()) return;
  [unconfirmed, content.value] = [text, ""];
  let begun;
  try {
    begun = await deliver(text, options);
  } catch (error) {
    content.value = draft();
    throw error;
  } finally {
    unconfirmed = "";
    keepDraft(conversation, draft());
  }
  await follow(begun, text);
}

// A new conversation gets its address, its heading, and its place in the list.
async function enter(id) {
  keepDraft("", "");
  conversation = id;
  history.replaceState(null, "", `/chat/${id}/`);
  for (const leftover of document.querySelectorAll(".welcome, .pickers")) leftover.hidden = true;
  const page = await getPage(location.href).catch(() => null);
  if (!page) return;
  document.title = page.title;
  document.querySelector(".recent").replaceWith(page.querySelector(".recent"));
  document.querySelector("main").prepend(page.querySelector("main > header"));
}

async function retry(reply) {
  const begun = await begin(`/${conversation}/messages/${reply.dataset.id}/retry`, {});
  await follow(begun, reply.previousElementSibling.textContent);
}

async function stop(reply) {
  await post(`/${conversation}/messages/${reply.dataset.id}/cancel`, {});
  if ("live" in reply.dataset) await refresh([reply]);
}

// Puts the next page of messages or of conversations in place of the button that asked for it.
async function showMore(button) {
  const page = await getPage(button.dataset.more);
  const more = [...page.querySelectorAll(entries.contains(button) ? ".entries > *" : ".recent > :not(.new)")];
  for (const each of more) if (each.pathname === location.pathname) each.setAttribute("aria-current", "page");
  button.replaceWith(...more);
}

async function refresh(replies) {
  const results = await Promise.allSettled(replies.map((reply) => redraw(conversation, reply)));
  const failure = results.find(({ status }) => status === "rejected")?.reason;
  const lost = new Problem("The connection is lost. The reply goes on, and will appear here when it is back.");
  if (failure && !isPollFailing) complain(failure.code === "unreachable" ? lost : failure);
  else if (isPollFailing && !failure) problem.hidden = true;
  isPollFailing = Boolean(failure);
  showWhatIsAnswered();
}

async function poll() {
  const live = [...entries.querySelectorAll(".reply[data-live]")];
  if (live.length && !document.hidden) await refresh(live);
  setTimeout(poll, POLL_MS);
}

addEventListener("submit", (event) => {
  if (event.target !== composer) return;
  event.preventDefault();
  press([sendButton], () => send({ wait_id: answerable(), if_unfinished: "refuse" }));
});

addEventListener("qadra:card", ({ target }) => refresh([target.closest(".reply")]));

addEventListener("click", ({ target }) => {
  const reply = target.closest(".reply");
  if (target.matches("[data-stop]")) press([target], () => stop(reply));
  else if (target.matches("[data-retry]")) press([target, sendButton], () => retry(reply));
  else if (target.matches("[data-start-another]")) press([sendButton], () => send({ if_unfinished: "start" }));
  else if (target.matches("[data-more]")) press([target], () => showMore(target));
});

content.addEventListener("input", () => keepDraft(conversation, draft()));
content.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

function offerDatabase() {
  connection.parentElement.hidden = !("takesConnection" in partner.selectedOptions[0].dataset);
}
if (partner) {
  partner.addEventListener("change", offerDatabase);
  offerDatabase();
}

// Someone may have begun to type before this script ran.
content.value = [readDraft(conversation), content.value].filter(Boolean).join("\n");
showWhatIsAnswered();
setTimeout(poll, POLL_MS);
