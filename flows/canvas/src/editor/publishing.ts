/** Each action here changes what is published, or asks to, and then shows the flow as it has become. */

import { api } from "../api/client";
import type { Flow, PublishPreview } from "../api/types";
import { showToast } from "../ui/Toasts";
import { inTurn, pull, save } from "./save";
import { useEditor } from "./store";

const get = useEditor.getState;

/** The flow is read again after a refusal too, since a page that is out of date is the usual cause. */
const act = <T>(request: () => Promise<T>) => inTurn(() => request().finally(pull));

function announce({ outcome, version }: Flow & { outcome: string }, published: string) {
  if (outcome === "requested") showToast("A second person has been asked to approve it.");
  else showToast(outcome === "published" ? published : `Nothing has changed since version ${version}.`);
}

/** Publishes the very draft that was previewed. */
export async function publish({ revision }: PublishPreview, options: { note: string; ignore_tests: boolean }) {
  const reply = await act(() => api.post(`/flows/${get().flow.id}/publish`, { revision, ...options }));
  announce(reply, `Published as version ${reply.version}.`);
}

/** Publishes an earlier version again: by default, the one before the published graph. */
export async function rollBack(to?: number) {
  const { id, version } = get().flow;
  if (!(await save())) return;
  const reply = await act(() => api.post(`/flows/${id}/rollback`, { to, version }));
  announce(reply, `Rolled back, and published as version ${reply.version}.`);
}

export const withdraw = () => act(() => api.delete(`/flows/${get().flow.id}/publish`));

export async function decide(id: string, approve: boolean, comment: string) {
  await act(() =>
    approve
      ? api.post(`/flows/publish-requests/${id}/approve`, { comment })
      : api.post(`/flows/publish-requests/${id}/reject`, { comment }),
  );
  showToast(approve ? "Approved and published." : "Rejected.");
}
