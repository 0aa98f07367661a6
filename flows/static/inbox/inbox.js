// The inbox works without this. It applies a filter as soon as it is changed, opens a card in its row, and chooses a
// page's approvals at once.
import { hasTyped } from "../qadra/card-drafts.js";

const filters = document.querySelector("[data-applies-itself]");
filters?.addEventListener("change", ({ target }) => target.type === "search" || filters.requestSubmit());
filters?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// cards.js fills an empty card. A row opens by itself if something was typed into it and not sent.
for (const place of document.querySelectorAll("[data-card-for]")) {
  const card = Object.assign(document.createElement("div"), { className: "ask" });
  Object.assign(card.dataset, { card: place.dataset.cardFor, live: "" });
  const row = place.closest("details");
  row.open ||= hasTyped(card);
  if (row.open) place.replaceChildren(card);
  else row.addEventListener("toggle", () => place.replaceChildren(card), { once: true });
}

const all = document.querySelector("[data-choose-all]");
const boxes = () => [...document.querySelectorAll("[form=chosen]:enabled")];

function showCount() {
  if (!all) return;
  const count = boxes().filter((box) => box.checked).length;
  const review = all.form.querySelector("button");
  const isEvery = count === boxes().length;
  Object.assign(all, { checked: count > 0 && isEvery, indeterminate: count > 0 && !isEvery });
  Object.assign(review, { disabled: !count, textContent: count ? `Review ${count}` : "Review the chosen" });
  review.classList.toggle("primary", count > 0);
}

all?.parentElement.removeAttribute("hidden");
all?.addEventListener("change", () => boxes().forEach((box) => (box.checked = all.checked)));
for (const name of ["change", "pageshow"]) addEventListener(name, showCount);

// A row whose card has been settled stays where it is, so that no other slides under the pointer.
addEventListener("qadra:card", ({ target: card }) => {
  const row = card.closest(".inbox-row");
  if (!row || card.querySelector("form")) return;
  row.classList.add("settled");
  Object.assign(row.querySelector("[form=chosen]") ?? {}, { checked: false, disabled: true });
  const badge = { className: "badge", textContent: "mine" in card.dataset ? "Done" : "No longer waits" };
  row.querySelector(".inbox-state").replaceChildren(Object.assign(document.createElement("span"), badge));
  showCount();
});
