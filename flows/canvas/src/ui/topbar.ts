/** Has the frame's script, which keeps the top bar's counts on every page, read them again now. */
export async function refreshTopbar() {
  dispatchEvent(new Event("qadra:counts"));
}
