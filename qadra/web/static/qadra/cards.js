// Questions and approvals, on any page. The server draws each card; this sends its form, and keeps it current.
//
// A card is an element with `data-card`, which may be added at any time. An empty one with `data-live` is filled in.
// The element itself is never replaced, and `qadra:card` bubbles from it when it has changed. A script that knows of a
// change dispatches `qadra:cards` on the window, which reads the cards again at once.
import { dropTyped, handBackTyped, keepTyped, restoreTyped } from "./card-drafts.js";
import { Problem, documentOf, problemOf, reach } from "./requests.js";
import { holdArrivingButtons, keepingPlace } from "./steady.js";

const POLL_MS = 4000;
const CARDS_AT_ONCE = 50;
const headers = { "Qadra-Fragment": "card" };

const known = new WeakSet();
const formOf = (card) => card.querySelector("form");
const isSending = (card) => card.ariaBusy === "true";
const find = (page, card) => page.querySelector(`[data-card="${card.dataset.card}"]`);

// Returns the cards as they are now, but for those whose version is among `shown`.
async function read(cards, shown = []) {
  const [first, ...others] = cards.map((card) => card.dataset.card);
  const query = new URLSearchParams([...others.map((id) => ["with", id]), ...shown.map((each) => ["shown", each])]);
  const response = await reach(`/inbox/${first}/cards/?${query}`, { headers });
  if (!response.ok) throw await problemOf(response);
  if (response.headers.get("Qadra-User") === document.body.dataset.user) return documentOf(response);
  location.reload(); // what was typed here must not be sent in the name of whoever has signed in since
  throw new Problem("Someone else has signed in.");
}

// Draws `fresh` in the card. A card that loses its form keeps its height from then on, so that no other moves.
function draw(card, fresh, { isRefusal = false } = {}) {
  const [form, freshForm, wasDrawn] = [formOf(card), formOf(fresh), "version" in card.dataset];
  const hadFocus = card.contains(document.activeElement);
  keepingPlace(() => {
    if (wasDrawn && !freshForm && card.offsetHeight) {
      const height = `${card.getBoundingClientRect().height}px`;
      // A card with no form to give up, or with a refusal to explain, may need more room than it had.
      card.style[form && !isRefusal ? "height" : "minHeight"] = height;
    }
    for (const name of ["live", "mine"]) delete card.dataset[name];
    Object.assign(card.dataset, fresh.dataset);
    [card.className, card.ariaLabel, card.role] = [fresh.className, fresh.ariaLabel, fresh.role];
    if (form && freshForm && !isRefusal) {
      // The form stays in the page, with its files and its focus. It is always a card's last part.
      for (const part of [...card.children]) if (part !== form) part.remove();
      form.before(...[...fresh.children].filter((part) => part !== freshForm));
    } else {
      card.replaceChildren(...fresh.children, ...card.querySelectorAll(".ask-unsent"));
      if (!isRefusal) applyDraft(card);
    }
    if (card.style.height) card.scrollTop = card.scrollHeight;
  });
  if (hadFocus && !card.contains(document.activeElement)) {
    const invalid = card.querySelector("[aria-invalid=true]:not(fieldset)");
    card.tabIndex = -1;
    (invalid ?? card).focus({ preventScroll: !invalid });
  }
  if (!wasDrawn) return;
  card.dispatchEvent(new Event("qadra:card", { bubbles: true }));
  dispatchEvent(new Event("qadra:counts"));
}

function applyDraft(card) {
  if (formOf(card)) restoreTyped(card, formOf(card));
  else if (card.matches(".closed") || "mine" in card.dataset) handBackTyped(card);
}

// The message goes below the buttons, which then stay where they are.
function complain(card, error) {
  card.querySelector(".ask-problem")?.remove();
  const message = Object.assign(document.createElement("p"), { className: "message error ask-problem", role: "alert" });
  if (error.code === "signed_out") {
    const href = `/login/?${new URLSearchParams({ next: location.pathname + location.search })}`;
    const link = Object.assign(document.createElement("a"), { href, textContent: "Sign in" });
    message.append("You are signed out. ", link, formOf(card) ? ", and what you have typed will still be here." : ".");
  } else message.append(error.message);
  (formOf(card) ?? card).append(message);
}

async function send(card, form, submitter) {
  const body = new FormData(form, submitter);
  const post = async () => {
    const response = await reach(form.getAttribute("action"), { method: "POST", body, headers });
    return [response, find(await documentOf(response.clone()), card)];
  };
  let [response, fresh] = await post();
  if (response.status === 403 && !fresh) {
    // Signing in again, in another tab, has changed the token. The refused request did nothing.
    const current = find(await read([card]), card);
    if (!formOf(current)) return draw(card, current);
    body.set("csrfmiddlewaretoken", formOf(current).elements.csrfmiddlewaretoken.value);
    [response, fresh] = await post();
  }
  if (!fresh) throw await problemOf(response);
  if (!formOf(fresh)) dropTyped(card);
  draw(card, fresh, { isRefusal: !response.ok });
}

async function refresh(cards) {
  const versions = cards.map((card) => card.dataset.version);
  let page;
  try {
    page = await read(cards, versions.filter(Boolean));
  } catch (error) {
    for (const card of cards) if (!card.dataset.version) complain(card, error);
    return;
  }
  cards.forEach((card, index) => {
    const fresh = find(page, card);
    // A reply that was on its way while the card was sent or drawn may be the older of the two.
    if (fresh && !isSending(card) && card.dataset.version === versions[index]) draw(card, fresh);
  });
}

async function refreshAll(cards = [...document.querySelectorAll("[data-card][data-live]")]) {
  const shown = cards.filter((card) => !card.dataset.version || card.checkVisibility?.() !== false);
  for (let start = 0; start < shown.length; start += CARDS_AT_ONCE) await refresh(shown.slice(start, start + CARDS_AT_ONCE));
}

async function poll() {
  if (!document.hidden) await refreshAll();
  setTimeout(poll, POLL_MS);
}

function adopt() {
  const added = [...document.querySelectorAll("[data-card]")].filter((card) => !known.has(card));
  for (const card of added) {
    known.add(card);
    if (card.dataset.version && !card.querySelector(".errorlist, .ask-unsent")) applyDraft(card);
  }
  refreshAll(added.filter((card) => !card.dataset.version));
}

addEventListener("submit", async (event) => {
  const card = event.target.closest("[data-card]");
  // A page that was opened to lead on to another is left to do so.
  if (!card || new URLSearchParams(location.search).has("next")) return;
  event.preventDefault();
  if (isSending(card)) return;
  card.ariaBusy = "true";
  await send(card, event.target, event.submitter).catch((error) => complain(card, error));
  card.ariaBusy = null;
});

for (const name of ["input", "change"]) {
  addEventListener(name, ({ target }) => {
    const card = target.closest?.("[data-card]");
    if (card && formOf(card)) keepTyped(card, formOf(card));
  });
}

addEventListener("qadra:cards", () => refreshAll());
new MutationObserver(adopt).observe(document.body, { childList: true, subtree: true });
holdArrivingButtons();
adopt();
setTimeout(poll, POLL_MS);
