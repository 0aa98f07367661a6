// Reads a journal as JSON on standard input, and prints a line with the canvas's fold after each of its events.
// tests/canvas/test_fold.py bundles and runs this, and compares the lines with the engine's fold.
import { text } from "node:stream/consumers";
import { parse } from "../src/api/json";
import { Journal } from "../src/execution/journal";

const journal = new Journal();
const mapNodes = (entries, describe) => Object.fromEntries([...entries].map(([id, value]) => [id, describe(value)]));
const sum = (attempts, key) =>
  attempts.flatMap(({ usages }) => usages).reduce((total, usage) => total + (usage[key] ?? 0), 0);

const describeWait = ({ waiting, answer, child }) => ({
  wait_id: waiting.data.wait_id ?? null,
  is_settled: !!answer,
  child_id: child?.data.child_id ?? null,
});

function describeVisit(attempts) {
  const { started, waiting, answer, children, calls } = attempts.at(-1);
  const items = [...children].sort(([a], [b]) => a - b);
  const open = calls.all.filter(({ ended, status }) => !ended && status !== "cancelled");
  return {
    attempt: started.data.attempt,
    wait_id: waiting?.data.wait_id ?? null,
    settled_by: answer?.event ?? null,
    running_children: items.filter(([, child]) => !child.finished).map(([index, child]) => [index, child.id]),
    finished_children: items.filter(([, child]) => child.finished).map(([index]) => index),
    running_calls: open.filter((call) => !call.waiting).map((call) => call.key),
    waiting_calls: Object.fromEntries(
      open.filter((call) => call.waiting).map((call) => [call.key, describeWait(call)]),
    ),
  };
}

for (const event of parse(await text(process.stdin))) {
  journal.apply(event);
  const unfinished = [...journal.attempts].filter(([, attempts]) => {
    const { ended } = attempts.at(-1);
    return !journal.endedBy && (!ended || ended.data.retry_at);
  });
  const fold = {
    seq: journal.seq,
    ended_by: journal.endedBy ?? null,
    nodes: mapNodes(journal.nodeStates, ({ status, visits, error }) => ({ status, visits, error: error ?? null })),
    tokens: mapNodes(journal.attempts, (attempts) => [sum(attempts, "input_tokens"), sum(attempts, "output_tokens")]),
    open_visits: mapNodes(unfinished, describeVisit),
    taken_edges: [...journal.takenEdges].map((key) => JSON.parse(key)),
  };
  console.log(JSON.stringify(fold));
}
