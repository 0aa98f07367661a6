"""One fault run: work goes on while things break, and then the books are checked."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from benchmarks.faults import agents, faults
from benchmarks.faults.forking import ForkingInstallation
from benchmarks.faults.workload import Workload, flows
from tests import services
from tests.installation import ROOT, Installation
from tests.standins.service import Service

RESUME_WITHIN = 30


@dataclass(kw_only=True)
class Plan:
    faults: int
    executions: int
    seed: int = 1
    lease: float = 2
    per_second: float = 3
    embedded: bool = False
    only: str | None = None
    """The one fault to inject."""
    long_outages: int = 0
    """How many of the faults are long outages, of PostgreSQL and of Redis in turn."""
    forks: bool = False
    """Whether processes are forked from one that has made their imports."""
    with_agents: bool = True
    approval_seconds: float = 15
    """How long an approval lasts. The run's end waits for those that are left to expire."""
    unfenced: bool = False
    forgetful: bool = False


def run(plan, folder):
    """A report, whose `faults` are the promises that were broken."""
    chance, injected = random.Random(plan.seed), Counter()
    with ExitStack() as stack:
        service, model, desk = map(stack.enter_context, (Service(), agents.ScriptedModel(), agents.Desk()))
        system = _system(plan, folder, chance, stack, model.env)
        api, approver = system.qadra.member(), system.qadra.member("ada", "approver")
        kinds = {name: kind for name, kind in flows(service.url).items() if plan.with_agents or not kind.script}
        if plan.with_agents:
            agents.install(system.qadra, desk)
        workload = stack.enter_context(Workload(api, approver, kinds, plan.seed, plan.per_second))
        for fault in _schedule(plan, system, chance):
            time.sleep(chance.uniform(0.2, 1.2))
            fault()
            injected[fault.__name__] += 1
        services.eventually(lambda: len(workload.accepted) >= plan.executions, 3600)
        workload.stop_starting()
        with suppress(TimeoutError):  # the audit names those that never end
            services.eventually(lambda: time.sleep(0.3) or _all_ended(api), 30 if plan.unfenced else 120)
        report = _audit(system, workload, service, model, desk)
    if report["longest_gap"] > RESUME_WITHIN:
        report["faults"].append(f"work took {report['longest_gap']:.0f} s to resume")
    if system.refused_without_redis:
        report["faults"].append(f"{system.refused_without_redis} starts or answers failed while Redis was down")
    counts = {"executions": len(workload.accepted), "answers": len(workload.answered), "effects": len(service.requests)}
    return {**report, **counts, "injected": dict(injected), "longest_handover": max(system.handovers, default=None)}


def _system(plan, folder, chance, stack, model_env):
    env = {"QADRA_LEASE_SECONDS": str(plan.lease), "QADRA_RATE_LIMIT": "off", "PYTHONPATH": str(ROOT)}
    env |= {"QADRA_APPROVAL_SECONDS": str(plan.approval_seconds), **model_env}
    if plan.embedded:
        return faults.Embedded(stack.enter_context(Installation(folder, **env)), chance, plan.lease)
    postgres, redis = services.Postgres(durable=True).start(), services.Redis().start()
    stack.callback(postgres.remove)
    stack.callback(redis.remove)
    kind = ForkingInstallation if plan.forks and not (plan.unfenced or plan.forgetful) else Installation
    qadra = stack.enter_context(kind(folder, DATABASE_URL=postgres.new_database(), REDIS_URL=redis.url(), **env))
    if plan.unfenced or plan.forgetful:
        qadra.program = [sys.executable, "-m", f"benchmarks.faults.{'unfenced' if plan.unfenced else 'forgetful'}"]
    return faults.Servers(qadra, chance, plan.lease, postgres, redis)


def _schedule(plan, system, chance):
    """Each kind once, and then by weight."""
    if plan.only:
        return [getattr(system, plan.only)] * plan.faults
    kinds = chance.sample(list(system.faults), len(system.faults))
    chosen = [*kinds, *chance.choices(list(system.faults), list(system.faults.values()), k=plan.faults)][: plan.faults]
    for number, place in enumerate(chance.sample(range(plan.faults), plan.long_outages)):
        chosen[place] = system.long_redis_outage if number % 2 else system.long_postgres_outage
    return chosen


def _all_ended(api):
    first = "/flows/executions?detail=brief&agent_runs=true&limit=1"
    lists = (f"{first}&status={status}" for status in ("pending", "running", "paused"))
    return not any(api.get(path)["results"] for path in [*lists] * 2)  # twice, as one may move between the lists


def _audit(system, workload, service, model, desk):
    books = {
        "accepted": {each: (tag, kind.output, list(kind.effects)) for each, (tag, kind) in workload.accepted.items()},
        "answered": list(workload.answered),
        "outages": system.outages,
        # A request that was cut off on its way had no effect.
        "effects": [(*call.json().values(), call.headers["Idempotency-Key"]) for call in service.requests if call.body],
        "agents": {
            "scripts": workload.scripts,
            "asked": list(workload.asked),
            "decisions": workload.decisions,
            "turns": list(map(vars, model.turns)),
            "look_ups": list(map(vars, desk.look_ups)),
            "refunds": list(map(vars, desk.refunds)),
        },
    }
    command, env = (
        [sys.executable, "-m", "benchmarks.faults.audit"],
        system.qadra.env | {"DJANGO_SETTINGS_MODULE": "qadra.settings"},
    )
    return json.loads(subprocess.check_output(command, input=json.dumps(books), env=env, text=True))
