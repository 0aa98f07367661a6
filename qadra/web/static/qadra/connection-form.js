// The form of a new connection shows only the fields of the chosen kind, and that kind's example URL.
addEventListener("DOMContentLoaded", () => {
  const kind = document.getElementById("id_kind");
  const url = document.getElementById("id_url");
  if (!kind) return;

  function show() {
    url.placeholder = JSON.parse(url.dataset.examples)[kind.value];
    for (const control of kind.form.querySelectorAll("[data-kinds]")) {
      const isForKind = control.dataset.kinds.split(" ").includes(kind.value);
      control.closest(".form-row").classList.toggle("hidden", !isForKind);
    }
    for (const group of kind.form.querySelectorAll("fieldset.module")) {
      group.classList.toggle("hidden", !group.querySelector(".form-row:not(.hidden)"));
    }
  }

  show();
  kind.addEventListener("change", show);
  addEventListener("pageshow", show); // going back restores the choice without an event
});
