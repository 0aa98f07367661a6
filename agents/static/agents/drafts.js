// Unsent text, by user and conversation. It is kept in this tab only, and dropped when someone else opens the chat in it.
const PREFIX = "qadra-draft:";
const own = `${PREFIX}${document.querySelector("main").dataset.user}:`;

// Storage can be full or turned off, which costs only the draft.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {}
}

export const readDraft = (conversation) => withStorage((storage) => storage.getItem(own + conversation)) ?? "";

export function keepDraft(conversation, text) {
  withStorage((storage) => (text ? storage.setItem(own + conversation, text) : storage.removeItem(own + conversation)));
}

withStorage((storage) => {
  for (const key of Object.keys(storage)) if (key.startsWith(PREFIX) && !key.startsWith(own)) storage.removeItem(key);
});
