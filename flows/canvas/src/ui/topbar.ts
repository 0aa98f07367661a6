const LINKS = ".topbar-links";

/** The server counts what waits in the inbox as it draws the top bar, so the bar is taken from the page afresh. */
export async function refreshTopbar() {
  const page = await fetch(location.pathname).then((reply) => reply.text());
  const links = new DOMParser().parseFromString(page, "text/html").querySelector(LINKS);
  if (links) document.querySelector(LINKS)?.replaceChildren(...links.childNodes);
}
