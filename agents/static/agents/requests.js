// The chat's requests.
import { documentOf, problemOf, reach } from "../qadra/requests.js";

export async function post(path, body, headers = {}) {
  const token = document.querySelector(".composer").elements.csrfmiddlewaretoken.value;
  headers = { "Content-Type": "application/json", "X-CSRFToken": token, Accept: "application/json", ...headers };
  const response = await reach(`/api/conversations${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok || !response.headers.get("Content-Type")?.startsWith(headers.Accept)) throw await problemOf(response);
  return response;
}

export async function getPage(url) {
  const response = await reach(url);
  if (!response.ok) throw await problemOf(response);
  return documentOf(response);
}

// A stream that breaks just ends.
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read().catch(() => ({ done: true }))).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
