// A session is in one tenant at a time. Once it has moved, this page would make its new records in the wrong one.
(() => {
  const dialog = document.querySelector(".tenant-guard");
  const tabs = new BroadcastChannel("qadra-tenant");
  let latest = 0;

  async function check() {
    const round = ++latest;
    const response = await fetch("/api/me").catch(() => null);
    if (!response?.ok) return;
    const { tenant } = await response.json();
    if (round !== latest) return; // a slow reply must not undo a newer one
    if (tenant === dialog.dataset.tenant) return dialog.close();
    dialog.querySelector("[data-current]").textContent = tenant;
    if (!dialog.open) dialog.showModal();
  }

  dialog.querySelector("button").addEventListener("click", async ({ target: { form } }) => {
    const options = { method: "POST", body: new FormData(form), headers: { Accept: "application/json" } };
    const response = await fetch(form.action, { ...options, redirect: "manual" }).catch(() => null);
    dialog.querySelector("[role=alert]").hidden = Boolean(response?.ok);
    tabs.postMessage(dialog.dataset.tenant);
    check();
  });
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  dialog.addEventListener("close", check); // a browser lets a second Escape through

  tabs.addEventListener("message", ({ data }) => (data !== dialog.dataset.tenant || dialog.open) && check());
  addEventListener("focus", check);
  addEventListener("pageshow", ({ persisted }) => persisted && check());
  tabs.postMessage(dialog.dataset.tenant);
})();
