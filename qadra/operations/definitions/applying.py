"""Making a tenant match definitions, in one transaction and through the services that the API and the admin use.

A plan is an apply that is rolled back, so it meets every refusal that the apply would.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from django.db import transaction

from agents import catalog as agents
from agents.models.custom_agents import Agent
from agents.models.tools import ToolRule
from agents.tools import allowlists, rules
from flows.graph.flow_file import FlowFile
from flows.models import Flow
from flows.nodes.registry import graph_of
from flows.services import access, catalog, checking, drafts
from flows.services.cases import store
from flows.services.versions import is_same
from flows.triggers import editing, presenters
from flows.triggers.schemas import NewTrigger, TriggerChanges
from qadra.core import db
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, QadraError
from qadra.core.schemas import parse
from qadra.operations.definitions import current, differences
from qadra.operations.definitions.differences import Change
from qadra.operations.definitions.format import AgentFile, Content, Definitions, FlowExtras, ToolPolicy
from qadra.operations.definitions.needs import Needs


@dataclass(frozen=True, kw_only=True)
class Options:
    plan: bool = False
    prune: bool = False
    allow_missing: bool = False
    run_as: str | None = None


@dataclass
class Outcome:
    changes: list[Change] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """What the tenant has, and the files do not."""
    warnings: list[str] = field(default_factory=list)
    webhooks: list[Content] = field(default_factory=list)
    """Those that were made, each with its URL and its new secret."""


def apply(actor: Actor, wanted: Definitions, options: Options) -> Outcome:
    with db.writing():
        outcome = _Application(actor, wanted, options).run()
        if options.plan:
            transaction.set_rollback(True)
            outcome.webhooks = []
    return outcome


class _Application:
    def __init__(self, actor: Actor, wanted: Definitions, options: Options) -> None:
        self.actor, self.wanted, self.options = actor, wanted, options
        self.before, self.needs, self.outcome = current.read(actor.tenant), Needs(actor), Outcome()
        self.lacking: dict[str, list[str]] = defaultdict(list)
        self.errors: list[str] = []

    def run(self) -> Outcome:
        for name, content in self.wanted.tools.items():
            with self._part(f'tool "{name}"'):
                self._tool(name, content)
        for name, content in self.wanted.agents.items():
            with self._part(f'agent "{name}"'):
                self._agent(name, content)
        graphs = {}
        for name, content in self.wanted.flows.items():
            with self._part(f'flow "{name}"'):
                graphs[name] = self._flow(name, content)
        if self.options.prune:
            self._prune()
        for name, flow_data in graphs.items():  # last, since a flow may call one that comes after it
            if not is_same(flow_data, self.before.flows.get(name, {}).get("flow_data")):
                self._check_graph(flow_data, f'flow "{name}"')
        self._refuse_if_incomplete()
        after = current.read(self.actor.tenant)
        self.outcome.changes[:0] = differences.between(self.before, after)
        self.outcome.kept = differences.only_in(after, self.wanted)
        return self.outcome

    @contextmanager
    def _part(self, what: str) -> Iterator[None]:
        """Note a part's refusal and go on, so that one run names all that is wrong."""
        try:
            with transaction.atomic():
                yield
        except QadraError as error:
            self.errors.append(f"{what}: {error.message}")

    def _require(self, lacks: Iterable[str], user: str, *, may_wait: bool = False) -> bool:
        """Note what `user` lacks, and return whether that is nothing."""
        found = list(dict.fromkeys(lacks))
        for lack in found:
            if may_wait and self.options.allow_missing:
                self.outcome.warnings.append(f"{user} needs {lack}, which is missing")
            else:
                self.lacking[lack].append(user)
        return not found

    def _check_graph(self, flow_data: object, user: str) -> None:
        """Note what a new graph lacks or, if that is nothing, the warnings that the canvas would show."""
        if self._require(self.needs.of_graph(flow_data), user, may_wait=True):
            warnings = (each for each in checking.check(self.actor, flow_data) if each.severity == "warning")
            self.outcome.warnings += [f"{user}: {warning}" for warning in warnings]

    def _refuse_if_incomplete(self) -> None:
        if self.lacking or self.errors:
            lacks = [f"{lack} is missing, for {', '.join(users)}" for lack, users in self.lacking.items()]
            message = "\n  ".join(["nothing was applied:", *lacks, *self.errors])
            raise Invalid(message, code="not_applied", details={"missing": dict(self.lacking), "errors": self.errors})

    def _tool(self, name: str, content: Content) -> None:
        policy, now, user = parse(ToolPolicy, content), self.before.tools.get(name, {}), f'the policy of "{name}"'
        if content == now or not self._require(self.needs.tools([name]), user, may_wait=True):
            return
        if policy.rule and (given := policy.rule.model_dump(exclude_none=True)) != now.get("rule"):
            stored = ToolRule.objects.filter(tenant=self.actor.tenant, tool=name).first()
            rules.set_rule(
                self.actor, name, **rules.settings_of(rules.defined(self.actor.tenant, name), stored) | given
            )
        for target, entry in policy.targets.items():
            is_new = entry.model_dump() != now.get("targets", {}).get(target)
            if is_new and self._require(self.needs.connections([entry.connection]), user):
                allowlists.allow(self.actor, name, target, entry.value, entry.connection)

    def _agent(self, name: str, content: Content) -> None:
        given = parse(AgentFile, {**content, "name": name}).model_dump(exclude_unset=True)
        if given.items() <= self.before.agents.get(name, {}).items():
            return
        self._require(self.needs.tools(given.get("tools", ())), f'agent "{name}"', may_wait=True)
        if self._require(self.needs.model(given.get("model")), f'agent "{name}"'):
            agent = Agent.objects.filter(tenant=self.actor.tenant, name=name).first() or Agent()
            for key, value in given.items():
                setattr(agent, key, value)
            agents.save(self.actor, agent)

    def _flow(self, name: str, content: Content) -> object:
        """Save a flow with its cases and triggers, and return the file's graph."""
        file, extras = FlowFile.from_json(content, default_name=name), parse(FlowExtras, content)
        now, user = self.before.flows.get(name), f'flow "{name}"'
        if now and "description" not in content:
            file = replace(file, description=now["description"])
        if errors := graph_of(file.flow_data).errors:
            if now and not graph_of(now["flow_data"]).errors:
                raise Invalid(f"it runs now, and its file has an error: {errors[0]}")
            self.outcome.warnings.append(f"{user} cannot run: {errors[0]}")
        if isinstance(owners := file.options.get("owners"), list) and owners != (now or {}).get("owners"):
            self._require(self.needs.members(map(str, owners)), user, may_wait=True)
        flow = self._import(file, user)
        if extras.is_active not in (None, flow.is_active):
            flow = catalog.update(self.actor, flow, parse(catalog.FlowChanges, {"is_active": extras.is_active}))
        if extras.requires_approval and not flow.requires_approval:
            flow = catalog.update(self.actor, flow, parse(catalog.FlowChanges, {"requires_approval": True}))
        elif extras.requires_approval is False and flow.requires_approval:
            self.outcome.warnings.append(f"{user} still needs a second person to publish; a file cannot lift that")
        for trigger in extras.triggers:
            with self._part(what := f'trigger "{trigger.name}" of "{name}"'):
                self._trigger(flow, trigger, what)
        return file.flow_data

    def _import(self, file: FlowFile, user: str) -> Flow:
        """Save a flow's file, and say what became of the flow's draft."""
        earlier = access.flows(self.actor).filter(name=file.name.strip()).first()
        flow = catalog.import_file(self.actor, file)
        if earlier and flow.wrote_draft:
            advice = "a second person must approve its draft; ask with `qadra flow publish`"
            if flow.draft_revision == earlier.draft_revision:
                self.outcome.warnings.append(f"{user}: {advice}")
            else:
                self.outcome.changes.append(Change("draft", user, advice))
        elif earlier and not is_same(earlier.flow_data, flow.flow_data) and drafts.of(flow):
            self.outcome.warnings.append(f"{user} has a draft, which must now be merged with this graph")
        return flow

    def _trigger(self, flow: Flow, data: NewTrigger, user: str) -> None:
        if self.options.run_as:
            data = data.model_copy(update={"run_as": self.options.run_as})
        given, trigger = data.model_dump(exclude_unset=True), flow.triggers.filter(name=data.name).first()
        given.pop("include_existing", None)
        now = current.of_trigger(trigger) if trigger else {}
        changed = {key: value for key, value in given.items() if not is_same(value, now.get(key))}
        if not changed:
            return
        if not self._require([*self.needs.members([data.run_as]), *self.needs.connections([data.connection])], user):
            return
        if trigger is None:
            trigger, secret = editing.create(self.actor, flow, data)
            if url := presenters.trigger(self.actor, trigger).url:
                self.outcome.webhooks.append({"flow": flow.name, "name": trigger.name, "url": url, "secret": secret})
        elif "kind" in changed:
            raise Invalid(f"it is a {trigger.kind} here; give the {data.kind} another name")
        else:
            editing.update(self.actor, trigger, parse(TriggerChanges, changed))

    def _prune(self) -> None:
        """Delete what the files lack. A flow stays, since its executions would go with it."""
        tenant = self.actor.tenant
        for flow in access.flows(self.actor).filter(name__in=self.wanted.flows):
            content = self.wanted.flows[flow.name]
            if "triggers" in content:
                for trigger in flow.triggers.exclude(name__in=differences.names(content, "triggers")):
                    editing.delete(self.actor, trigger)
            if "cases" in content:
                for case in flow.cases.exclude(name__in=differences.names(content, "cases")):
                    store.delete(self.actor, flow, case.pk)
        self._prune_agents()
        for name, policy in self.before.tools.items() if not self.errors else ():
            wanted = self.wanted.tools.get(name, {})
            for target in policy.get("targets", {}).keys() - wanted.get("targets", {}).keys():
                allowlists.disallow(self.actor, name, target)
            if not wanted.get("rule"):
                ToolRule.objects.filter(tenant=tenant, tool=name).delete()

    def _prune_agents(self) -> None:
        """Delete the agents that the files lack, and note each flow that would be left without its agent."""
        unwanted = Agent.objects.filter(tenant=self.actor.tenant).exclude(name__in=self.wanted.agents)
        if not unwanted.exists():
            return
        graphs = dict(access.flows(self.actor).values_list("name", "flow_data"))
        lacked = {name: set(self.needs.of_graph(flow_data)) for name, flow_data in graphs.items()}
        unwanted.delete()
        for name, flow_data in graphs.items():
            lacks = (lack for lack in self.needs.of_graph(flow_data) if lack not in lacked[name])
            self._require(lacks, f'flow "{name}"', may_wait=True)
