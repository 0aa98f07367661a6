// A script's requests. Each way in which one can fail becomes a Problem, whose message says what to do.
export class Problem extends Error {
  constructor(message, code) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.code = code;
  }
}

export const unreachable = () => new Problem("Qadra cannot be reached. Check your connection, and try again.", "unreachable");

export async function reach(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(unreachable()));
  if (response.status === 401 || (response.redirected && new URL(response.url).pathname.startsWith("/login/"))) {
    throw new Problem("You are signed out. Sign in, and then try again here.", "signed_out");
  }
  return response;
}

// A proxy's error page, or one of Qadra's own pages, has no envelope.
export async function problemOf(response) {
  const error = (await response.json().catch(() => null))?.error;
  if (error?.message) return new Problem(error.message, error.code);
  const advice = {
    403: "Qadra refused the request. Reload the page, and try again.",
    404: "This is no longer there. Reload the page.",
    413: "That is too large to send. Shorten it, and try again.",
  };
  const { status } = response;
  return new Problem(advice[status] ?? `Qadra could not answer (status ${status}). Try again in a moment.`, `status_${status}`);
}

export async function documentOf(response) {
  const html = await response.text().catch(() => Promise.reject(unreachable()));
  return new DOMParser().parseFromString(html, "text/html");
}
