// The server draws every message. This sends one, shows its stream, and then swaps in the server's drawing of it.
const POLL_MS = 1500;
const NODE_STATES = { node_started: "running", node_completed: "completed", node_failed: "failed", node_waiting: "waiting" };

const entries = document.querySelector(".entries");
const composer = document.querySelector(".composer");
const problem = composer.querySelector("[role=alert]");
const { content, partner, connection, csrfmiddlewaretoken } = composer.elements;
const drawn = new WeakMap();
const loadedWith = document.querySelector("main").dataset.conversation;
let conversation = loadedWith;

function complain(error) {
  problem.textContent = error.message.charAt(0).toUpperCase() + error.message.slice(1);
  problem.hidden = false;
}

async function post(path, body, accept = "application/json") {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfmiddlewaretoken.value, Accept: accept };
  const response = await fetch(`/api/conversations${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function redraw(reply) {
  const response = await fetch(`/chat/${conversation}/messages/${reply.dataset.id}/`);
  if (!response.ok || response.redirected) return;
  const fresh = parse(await response.text()).querySelector(".reply");
  const gist = fresh.textContent + [...fresh.querySelectorAll(".nodes li")].map((node) => node.className);
  if (!reply.isConnected || drawn.get(reply) === gist) return;
  // A question that still waits keeps its form, with whatever has been typed into it.
  const focused = document.activeElement;
  for (const question of reply.querySelectorAll("[data-question]")) {
    fresh.querySelector(`[data-question="${question.dataset.question}"]`)?.replaceWith(question);
  }
  drawn.set(fresh, gist);
  reply.replaceWith(fresh);
  if (fresh.contains(focused)) focused.focus();
}

function mark(reply, name, status) {
  const nodes = reply.querySelector(".nodes");
  const node = [...nodes.children].find((each) => each.textContent === name) ?? document.createElement("li");
  Object.assign(node, { textContent: name, className: status });
  if (!node.isConnected) nodes.append(node);
}

function show(reply, { event, data }) {
  if (event === "message_started") reply.dataset.id = data.id;
  else if (event === "token" || event === "node_token") reply.querySelector(".written").append(data.text);
  else if (event in NODE_STATES) mark(reply, data.node_id, NODE_STATES[event]);
  else if (event === "step" && data.name !== "think") mark(reply, data.target ?? data.tool ?? data.name.replace("_", " "), data.status);
}

async function open() {
  const [kind, name] = partner.value.split(":");
  const pinned = kind ? { [kind]: name } : {};
  if (!connection.parentElement.hidden) pinned.connection = connection.value;
  return (await (await post("", pinned)).json()).id;
}

async function send(text) {
  const id = conversation || (await open());
  const response = await post(`/${id}/messages`, { content: text }, "text/event-stream");
  conversation = id;
  content.value = "";
  history.replaceState(null, "", `/chat/${id}/`);
  for (const leftover of document.querySelectorAll(".welcome, .pickers")) leftover.hidden = true;
  const [said, reply] = document.querySelector("#exchange").content.cloneNode(true).children;
  said.textContent = text;
  entries.append(said, reply);
  entries.parentElement.scrollTop = 0;
  if (!loadedWith) drawFrame();
  try {
    for await (const event of events(response)) show(reply, event);
  } finally {
    reply.dataset.live = ""; // if the stream broke, the reply goes on without it, and polling finds it
  }
  await redraw(reply);
}

// A new conversation gets its heading, and its place in the list.
async function drawFrame() {
  const page = parse(await (await fetch(location.href)).text());
  document.title = page.title;
  document.querySelector(".recent").replaceWith(page.querySelector(".recent"));
  if (!document.querySelector("main > header")) document.querySelector("main").prepend(page.querySelector("main > header"));
}

// The inbox redirects when it takes an answer, and otherwise draws the form again with what is wrong.
async function answer(form, submitter) {
  const question = form.closest("[data-question]");
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const response = await fetch(action, { method: "POST", body: new FormData(form, submitter) });
  const again = !response.redirected && parse(await response.text()).querySelector("article.card");
  if (again) question.replaceChildren(...again.children);
  else if (!response.ok) complain(new Error("the answer was not taken; the question may no longer wait"));
  if (question.isConnected) await redraw(question.closest(".reply"));
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form !== composer && !form.closest("[data-question]")) return;
  event.preventDefault();
  const button = event.submitter ?? form.querySelector("button");
  if (button.disabled) return;
  problem.hidden = true;
  const sending = form === composer ? send(content.value) : answer(form, event.submitter);
  button.disabled = true;
  await sending.catch(complain);
  button.disabled = false;
});

entries.addEventListener("click", ({ target }) => {
  const id = target.closest("[data-stop]")?.closest(".reply").dataset.id;
  if (!id) return;
  target.disabled = true;
  post(`/${conversation}/messages/${id}/cancel`, {}).catch(complain);
});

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

async function poll() {
  if (!document.hidden) await Promise.allSettled([...entries.querySelectorAll("[data-live]")].map(redraw));
  setTimeout(poll, POLL_MS);
}
setTimeout(poll, POLL_MS);
