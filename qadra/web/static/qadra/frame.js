// Loaded before the first paint. `data-theme` on <html> is always "light" or "dark": the choice made, or the system's.
(() => {
  const root = document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const system = () => (dark.matches ? "dark" : "light");
  const apply = () => (root.dataset.theme = localStorage.getItem("qadra-theme") ?? system());

  apply();
  dark.addEventListener("change", apply);
  addEventListener("storage", apply);

  addEventListener("click", ({ target }) => {
    if (target.closest("[data-theme-switch]")) {
      const next = root.dataset.theme === "dark" ? "light" : "dark";
      if (next === system()) localStorage.removeItem("qadra-theme");
      else localStorage.setItem("qadra-theme", next);
      apply();
    }
    const menu = document.querySelector(".account[open]");
    if (menu && !menu.contains(target)) menu.open = false;
  });
  addEventListener("keydown", ({ key }) => {
    if (key === "Escape") document.querySelector(".account[open]")?.removeAttribute("open");
  });
})();

// A form asks its `data-confirm` question first. While it is being sent, a second press of its button does nothing.
(() => {
  // The page is not told when someone stops a request, so the form is given back after this long.
  const PATIENCE_MS = 15_000;
  const release = (form) => form.removeAttribute("aria-busy");

  addEventListener("submit", (event) => {
    const form = event.target;
    if (form.getAttribute("method") !== "post") return;
    const question = form.dataset.confirm;
    if (form.hasAttribute("aria-busy") || (question && !confirm(question))) return event.preventDefault();
    form.setAttribute("aria-busy", "true");
    // A later listener may send the form by itself, and stay on the page.
    setTimeout(() => setTimeout(release, event.defaultPrevented ? 0 : PATIENCE_MS, form));
  });
  addEventListener("pageshow", () => document.querySelectorAll("form[aria-busy]").forEach(release));
})();

// The top bar's counts are read again while the page is in view, on a return to it, and when a script that has changed
// one dispatches `qadra:counts` on the window.
(() => {
  const INTERVAL_MS = 10_000;
  let latest = 0;

  async function recount(link, round) {
    const response = await fetch(link.dataset.countUrl, { redirect: "manual" });
    if (!response.ok) return;
    const { count } = await response.json();
    if (round !== latest) return; // a slow reply must not undo a newer one
    const badge = link.querySelector(".topbar-count") ?? document.createElement("span");
    if (!count) return badge.remove();
    Object.assign(badge, { className: "topbar-count", textContent: count > 99 ? "99+" : count });
    if (!badge.isConnected) link.append(" ", badge);
  }

  function recountAll() {
    if (document.hidden) return;
    const round = ++latest;
    Promise.allSettled([...document.querySelectorAll("[data-count-url]")].map((link) => recount(link, round)));
  }

  setInterval(recountAll, INTERVAL_MS);
  for (const name of ["qadra:counts", "focus", "online"]) addEventListener(name, recountAll);
  document.addEventListener("visibilitychange", recountAll);
})();
