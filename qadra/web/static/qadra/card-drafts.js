// What has been typed into a card's form, as a draft.
import { keepDraft, readDraft } from "./drafts.js";

const CONTROLS = ":is(input:not([type=hidden], [type=file]), select, textarea):not(.without-script)";

const nameOf = (card) => `card:${card.dataset.card}`;
const controlsOf = (form) => [...form.querySelectorAll(CONTROLS)];
const tablesOf = (form) => [...form.querySelectorAll(".field-table tbody")];
const isChoice = ({ type }) => type === "radio" || type === "checkbox";
const read = (card) => JSON.parse(readDraft(nameOf(card)) || "null");

// Returns a control's label and its value, as its reader sees them.
function wording(control) {
  const own = control.ariaLabel ?? control.labels[0]?.textContent ?? "";
  const label = isChoice(control) ? (control.closest("fieldset")?.querySelector("legend")?.textContent ?? "") : own;
  const text = isChoice(control) ? own : (control.selectedOptions?.[0]?.text ?? control.value);
  return [label.replace("(optional)", "").trim(), text];
}

export function keepTyped(card, form) {
  const controls = controlsOf(form);
  const values = controls.map((control) => (isChoice(control) ? control.checked : control.value));
  const words = controls.filter((_, index) => values[index]).map(wording);
  keepDraft(nameOf(card), JSON.stringify({ rows: tablesOf(form).map(({ rows }) => rows.length), values, words }));
}

export const hasTyped = (card) => read(card)?.words.length > 0;
export const dropTyped = (card) => keepDraft(nameOf(card), "");

function resize(body, count) {
  while (body.rows.length > count) body.lastElementChild.remove();
  if (body.rows.length === count) return;
  while (body.rows.length < count - 1) body.append(body.lastElementChild.cloneNode(true));
  // The table's own button adds the last row, and so numbers them all.
  body.closest(".field-table").querySelector("[data-add-row]").click();
}

export function restoreTyped(card, form) {
  const draft = read(card);
  if (!draft) return;
  tablesOf(form).forEach((body, index) => resize(body, draft.rows[index] ?? body.rows.length));
  const controls = controlsOf(form);
  if (controls.length !== draft.values.length) return;
  controls.forEach((control, index) => (control[isChoice(control) ? "checked" : "value"] = draft.values[index]));
  keepTyped(card, form);
}

// A card that someone else has settled shows what was typed into it, one last time.
export function handBackTyped(card) {
  const words = "mine" in card.dataset ? [] : (read(card)?.words ?? []);
  dropTyped(card);
  if (!words.length) return;
  const add = (parent, tag, values) => parent.appendChild(Object.assign(document.createElement(tag), values));
  const section = add(card, "section", { className: "ask-unsent" });
  add(section, "h3", { textContent: "What you typed was not sent" });
  const list = add(section, "dl", { className: "facts" });
  for (const [label, text] of words) {
    add(list, "dt", { textContent: label });
    add(list, "dd", { textContent: text, className: "prose" });
  }
}
