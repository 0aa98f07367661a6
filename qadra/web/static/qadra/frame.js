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
