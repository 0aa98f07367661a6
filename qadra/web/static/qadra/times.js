// Times are shown in the viewer's zone. The server's `moment` filter writes each in UTC, which stays if there is no
// script, and this rewrites it as soon as it is in the page. The canvas formats its own through `qadraTimes`.
(() => {
  const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";

  function format(at, withSeconds = false) {
    const parts = [at.getHours(), at.getMinutes(), ...(withSeconds ? [at.getSeconds()] : [])];
    const clock = parts.map((part) => String(part).padStart(2, "0")).join(":");
    return `${at.getDate()} ${MONTHS[at.getMonth()]} ${at.getFullYear()}, ${clock}`;
  }

  const describe = (at) => `${format(at, true)} (${zone})`;

  function localize() {
    for (const time of document.querySelectorAll("time[data-moment]:not([title])")) {
      if (!time.textContent.endsWith("UTC")) continue; // the rest of its text has yet to arrive
      const at = new Date(time.dateTime);
      Object.assign(time, { textContent: format(at, time.dataset.moment === "seconds"), title: describe(at) });
    }
  }

  new MutationObserver(localize).observe(document.documentElement, { childList: true, subtree: true });
  addEventListener("DOMContentLoaded", () => {
    localize();
    for (const name of document.querySelectorAll("[data-time-zone]")) name.textContent = zone;
  });
  window.qadraTimes = { zone, format, describe };
})();
