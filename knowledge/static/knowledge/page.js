// Only the list is replaced, so that what is typed elsewhere on the page stays.
async function follow() {
  while (document.querySelector("#documents[data-busy]")) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const html = await fetch(location.href).then((reply) => reply.text(), () => "");
    const list = new DOMParser().parseFromString(html, "text/html").querySelector("#documents");
    if (list) document.querySelector("#documents").replaceWith(list);
  }
}
follow();

// A passage can be taller than the window, so a hit opens at its first matching word.
addEventListener("load", () => {
  const match = document.querySelector("#cited mark");
  if (match && match.getBoundingClientRect().bottom > innerHeight) match.scrollIntoView({ block: "center" });
});
