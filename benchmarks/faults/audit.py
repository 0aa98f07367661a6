"""What must hold after a fault run. It runs on the installation's database, and prints what does not.

Standard input is JSON: the accepted executions, the accepted answers, the long outages, the effects that the service
counted, and what `agent_audit` needs.
"""

import json
import sys
from collections import Counter, defaultdict
from itertools import pairwise

import django

django.setup()

from benchmarks.faults import agent_audit  # noqa: E402
from flows.engine import journal  # noqa: E402
from flows.models import Entry, Execution, Head  # noqa: E402


def audit(accepted, answered, outages, effects, agents):
    faults, longest_gap, recovered, heard = [], 0.0, Counter(), Counter()
    started = Execution.objects.filter(parent=None, is_agent_run=False, tenant__name="default")
    roots = {str(row.id): row for row in started}
    for execution_id, (_, output, _) in accepted.items():
        if (row := roots.get(execution_id)) is None or (row.status, row.output) != ("completed", output):
            faults.append(f"{execution_id} should give {output}: {row and (row.status, row.output, row.error)}")
        elif row.failed_items != len(output.get("failed", ())):
            faults.append(f"{execution_id} counts {row.failed_items} failed items")
    faults += [f"{unknown} was started twice for one key" for unknown in roots.keys() - accepted.keys()]
    faults += [f"{head.pk} is unfinished" for head in Head.objects.filter(execution__tenant__name="default")]

    for row in Execution.objects.filter(tenant__name="default", completed_at__isnull=False).iterator():
        entries = list(Entry.objects.filter(execution=row).order_by("seq"))
        faults += [f"{row.id}: {fault}" for fault in _journal_faults(row, entries)]
        recovered[agent_audit.tag_of(row)] += sum(bool(entry.data.get("recovered")) for entry in entries)
        heard.update(entry.data["wait_id"] for entry in entries if entry.event == "input_received")
        gaps = ((before.at, after.at) for before, after in pairwise(entries) if after.data.get("recovered"))
        longest_gap = max([longest_gap, *(_seconds_outside(outages, *gap) for gap in gaps)])
    faults += [f"the answer to {wait_id} counts {heard[wait_id]} times" for wait_id in answered if heard[wait_id] != 1]

    keys = defaultdict(lambda: defaultdict(list))
    for tag, effect, key in effects:
        keys[tag][effect].append(key)
    for tag, _, wanted in accepted.values():
        faults += [f"{tag}: {fault}" for fault in _effect_faults(keys[tag], set(wanted), recovered[tag])]
    agent_faults, counts = agent_audit.audit(**agents)
    return {
        "faults": faults + agent_faults,
        "longest_gap": longest_gap,
        "recovered": recovered.total(),
        "agents": counts,
    }


def _seconds_outside(outages, since, until):
    since, until = since.timestamp(), until.timestamp()
    return until - since - sum(max(min(ended, until) - max(began, since), 0) for began, ended in outages)


def _journal_faults(row, entries):
    if [entry.seq for entry in entries] != list(range(1, row.seq + 1)):
        yield "its journal has a gap"
        return
    committed = set()
    for entry in entries:
        step = entry.data.get("node_id"), entry.data.get("visit")
        if entry.event in ("node_started", "node_completed") and step in committed:
            yield f"the committed step {step} ran again"
            return
        if entry.event == "node_completed":
            committed.add(step)
    if journal.fold(row)[0].checkpoint() != journal.load(row)[0].checkpoint():
        yield "its journal does not fold to its checkpoint"


def _effect_faults(keys, wanted, recovered):
    if set(keys) != wanted:
        yield f"its effects were {sorted(keys)}"
    if any(len(set(used)) > 1 for used in keys.values()):
        yield "an effect was repeated with another idempotency key"
    if len({used[0] for used in keys.values()}) < len(keys):
        yield "two effects shared an idempotency key"
    if sum(len(used) - 1 for used in keys.values()) > recovered:
        yield "an effect was repeated although its step was not in flight at a fault"


print(json.dumps(audit(**json.load(sys.stdin))))
