// A press must reach the card that its person was looking at, so cards keep their place under the pointer.
const HOLD_MS = 1500;

function scrollerOf(element) {
  const { parentElement: parent } = element;
  if (!parent) return document.scrollingElement;
  const scrolls = parent.scrollHeight > parent.clientHeight && /auto|scroll/.test(getComputedStyle(parent).overflowY);
  return scrolls ? parent : scrollerOf(parent);
}

// Makes a change, and scrolls so that the card under the pointer stays where it was.
export function keepingPlace(change) {
  const card = document.querySelector("[data-card]:hover");
  const anchors = card ? [card.querySelector("form"), card].filter(Boolean) : [];
  const tops = anchors.map((anchor) => anchor.getBoundingClientRect().top);
  change();
  const kept = anchors.findIndex((anchor) => anchor.isConnected);
  if (kept >= 0) scrollerOf(card).scrollTop += anchors[kept].getBoundingClientRect().top - tops[kept];
}

// Scrolling cannot make up for every change. A button that still arrives under the pointer takes no press for a moment.
export function holdArrivingButtons() {
  let pointer;
  let under;
  const find = () => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("[data-card] button");
  const look = (event) => {
    if (event.type !== "scroll") pointer = event;
    under = find();
  };
  for (const name of ["pointermove", "pointerdown", "scroll"]) addEventListener(name, look, { capture: true, passive: true });

  new MutationObserver(() => {
    const button = document.querySelector("[data-card] form") && find();
    if (button && button !== under && button.type === "submit") {
      button.classList.add("held");
      setTimeout(() => button.classList.remove("held"), HOLD_MS);
    }
    under = button;
  }).observe(document.body, { childList: true, characterData: true, subtree: true });
}
