"""What must hold of the agents after a fault run: the logs of the model, tools and approver, against the journals."""

from collections import Counter, defaultdict

from agents.models.runs import Run, RunKey
from approvals.models import Approval
from benchmarks.faults import agents
from benchmarks.faults.agents import APPROVE, ASK_PERSON, ERRAND, LOOK_UP, REFUND, REJECT, SCRIPTS, ToolCall, Turn
from flows.models import Entry, Execution
from tests.standins.model import INPUT_TOKENS

SHORTEST_TAKEOVER = 0.5


def audit(scripts, turns, look_ups, refunds, decisions, asked):
    """The faults, and counts of what the run exercised. `scripts` names each tag's, and `asked` has those accepted."""
    logs, counts, faults = defaultdict(lambda: defaultdict(list)), Counter(), []
    for name, kind, log in (("turns", Turn, turns), (LOOK_UP, ToolCall, look_ups), (REFUND, ToolCall, refunds)):
        for fields in log:
            logs[fields["tag"]][name].append(kind(**fields))
    found = Counter()
    for execution in Execution.objects.filter(parent=None, tenant__name="default").iterator():
        if (tag := tag_of(execution)) in scripts:
            found[tag] += 1
            books = _Books(execution, SCRIPTS[scripts[tag]], logs[tag], decisions, counts)
            faults += [f"{tag} ({execution.id}): {fault}" for fault in books.faults()]
    faults += [f"{tag} has {found[tag]} executions" for tag in {*asked, *logs, *found} if found[tag] != 1]
    faults += [f"the run {run.id} is not closed" for run in Run.objects.filter(completed_at=None)]
    faults += [f"the key of the run {key.pk} was kept" for key in RunKey.objects.all()]
    keys = {(call["tag"], call["subject"], call["key"]) for call in [*look_ups, *refunds]}
    faults += [f"{n} calls shared the key {key}" for key, n in Counter(key for *_, key in keys).items() if n > 1]
    return faults, dict(sorted(counts.items()))


def tag_of(execution):
    """A direct run's input is sealed, so its asker gave the tag as its correlation id."""
    return execution.correlation_id if execution.is_agent_run else execution.input["tag"]


class _Books:
    """One agent's journal, beside what was logged of it outside."""

    def __init__(self, execution, script, logs, decisions, counts):
        self.execution, self.script, self.logs, self.decisions, self.counts = execution, script, logs, decisions, counts
        self.entries = list(Entry.objects.filter(execution=execution).order_by("seq"))
        self.ends = [entry for entry in self.entries if entry.event in ("call_completed", "call_failed")]
        self.approvals = list(Approval.objects.filter(execution=execution))

    def faults(self):
        self.counts["direct_runs" if self.execution.is_agent_run else "node_runs"] += 1
        runs = list(Run.objects.filter(journal_id=self.execution.id))
        ended = [(run.status, run.outcome.get("answer"), run.error) for run in runs]
        if (self.execution.status, ended) != ("completed", [("completed", agents.ANSWER, "")]):
            yield f"it is {self.execution.status}, and its runs are {ended}"
            return
        committed = Counter(entry.data["key"] for entry in self.ends)
        yield from (f"the call {key} was committed {times} times" for key, times in committed.items() if times > 1)
        replies = [self._reply_of(number) for number in range(1, len(self.script) + 2)]
        if None in replies:
            yield "it committed a turn that the model never gave, or lacks one"
            return
        yield from self._token_faults(runs[0], replies)
        for turn in replies:
            yield from self._turn_faults(turn, replies)
        for turn, calls in zip(replies, self.script, strict=False):
            for place, (tool, subject) in enumerate(calls, 1):
                told = replies[-1].told.get(f"{turn.reply}-{place}", "")
                key = f"turn-{turn.number}/{place}-{tool}"
                yield from (f"{key} {fault}" for fault in self._call_faults(turn, key, tool, subject, told))
        if len(self.approvals) != sum(tool == REFUND for calls in self.script for tool, _ in calls):
            yield f"it has {len(self.approvals)} approvals"

    def _reply_of(self, number):
        """The request whose reply the journal holds for this turn."""
        usage = end.data.get("usage", {}) if (end := self._end(f"turn-{number}")) else {}
        wanted = number, usage.get("output_tokens")
        return next((turn for turn in self.logs["turns"] if (turn.number, turn.reply) == wanted), None)

    def _token_faults(self, run, replies):
        paid = INPUT_TOKENS * len(replies), sum(turn.reply for turn in replies)
        for name, usage in (("execution", vars(self.execution)), ("run", run.usage)):
            if (counted := (usage["input_tokens"], usage["output_tokens"])) != paid:
                yield f"its {name} counts the tokens {counted}, and its committed turns took {paid}"

    def _turn_faults(self, committed, replies):
        number, key = committed.number, f"turn-{committed.number}"
        requests = [turn for turn in self.logs["turns"] if turn.number == number]
        since = self._end(f"turn-{number - 1}", with_its_calls=True) or self.entries[0]
        self._count("turns", requests, key)
        if len(requests) - 1 > self._losses(key, since):
            yield f"{key} was paid for {len(requests)} times, more than it was in flight at a fault"
        earlier = {str(turn.reply) for turn in replies[: number - 1]}
        if any({id.partition("-")[0] for id in turn.told} != earlier for turn in requests):
            yield f"{key} went on from a reply that was not committed"
        if any(not turn.told.items() <= replies[-1].told.items() for turn in requests):
            yield f"{key} was told other results than the last turn was"

    def _call_faults(self, turn, key, tool, subject, told):
        calls = [call for call in self.logs[tool] if call.subject == subject]
        if any(call.reply != turn.reply for call in calls):
            yield "was made for a reply that was not committed"
        if len({call.key for call in calls}) > 1 or not all(call.key for call in calls):
            yield "did not keep one idempotency key"
        if tool == REFUND:
            yield from self._refund_faults(key, subject, calls, told)
            return
        if {LOOK_UP: f"served {subject}", ERRAND: '"completed"', ASK_PERSON: '"answer"'}[tool] not in told:
            yield f"gave the model {told!r}"
        if tool == LOOK_UP:
            self._count("look_ups", calls, key)
            if not 0 <= len(calls) - 1 <= self._losses(key, self._end(f"turn-{turn.number}")):
                yield f"was made {len(calls)} times, which is not once more than it was in flight at a fault"
        else:  # the general audit counts the child's effects, and the answers
            begun = "child_started" if tool == ERRAND else "node_waiting"
            if (times := sum((entry.event, entry.data.get("key")) == (begun, key) for entry in self.entries)) != 1:
                yield f"was begun {times} times"

    def _refund_faults(self, key, verdict, effects, told):
        approvals = [approval for approval in self.approvals if approval.arguments["subject"] == verdict]
        if len(approvals) != 1:
            yield f"has {len(approvals)} approvals"
            return
        [approval] = approvals
        decision = self.decisions.get(str(approval.id))
        if len(effects) > 1:
            yield f"had {len(effects)} effects"
        if any(verdict != APPROVE or not decision or effect.at < decision["sent_at"] for effect in effects):
            yield "had an effect without approval"
        if decision and decision["accepted"] and not approval.decided_by:
            yield "lost its decision"
        if f"served {verdict}" in told:
            outcome, holds = "made", bool(effects) and approval.outcome == "succeeded"
        elif agents.REJECTION in told:
            outcome, holds = "rejected", verdict == REJECT and approval.status == "rejected"
        elif "expired" in told:
            outcome, holds = "expired", not effects and approval.status == "expired"
        elif "unknown" in told:
            decided = self._end(f"{key}/approval")
            outcome, holds = "unknown", approval.status == "consumed" and self._losses(f"{key}/approval/use", decided)
        else:
            outcome, holds = "failed", False
        self.counts[f"refunds_{outcome}"] += 1
        if not holds:
            yield f"gave the model {told!r}, with {len(effects)} effects and its approval {approval.status}"

    def _end(self, key, *, with_its_calls=False):
        """The event that first ended a call, or else the last of those that ended a turn's calls."""
        if with_its_calls:
            return next((entry for entry in reversed(self.ends) if entry.data["key"].startswith(f"{key}/")), None)
        return next((entry for entry in self.ends if entry.data["key"] == key), None)

    def _losses(self, key, since):
        """How many workers were lost between the event that let a call begin and the call's commit."""
        between = self.entries[since.seq : self._end(key).seq]
        marked = sum(bool(entry.data.get("recovered")) for entry in between)
        # A step that goes on after a wait is not marked as recovered if it is lost before it has committed a start.
        start = next(entry for entry in between if entry.data.get("key") == key)
        has_waited = any(entry.event == "node_waiting" for entry in self.entries[: since.seq])
        return marked + (has_waited and (start.at - since.at).total_seconds() > SHORTEST_TAKEOVER)

    def _count(self, name, requests, key):
        self.counts[name] += 1
        self.counts[f"{name}_repeated"] += len(requests[1:])
        # A worker that thaws may send the call that it had in flight, before it finds that it has lost its lease.
        self.counts[f"{name}_sent_late"] += sum(request.at > self._end(key).at.timestamp() for request in requests)
