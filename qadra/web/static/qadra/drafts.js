// What a member has typed and not yet sent: a chat's message, an answer or a comment. It is kept in this tab only, so
// it outlasts a reload and signing in again, and it is dropped as soon as someone else opens a page in the tab.
const PREFIX = "qadra-draft:";
const own = `${PREFIX}${document.body.dataset.user}:`;

// Storage can be full or turned off, which costs only the draft.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {}
}

export const readDraft = (name) => withStorage((storage) => storage.getItem(own + name)) ?? "";

export function keepDraft(name, text) {
  withStorage((storage) => (text ? storage.setItem(own + name, text) : storage.removeItem(own + name)));
}

withStorage((storage) => {
  for (const key of Object.keys(storage)) if (key.startsWith(PREFIX) && !key.startsWith(own)) storage.removeItem(key);
});
