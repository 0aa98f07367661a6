"""One of each kind of record in the tenant `default`, made when it is first asked for. `owner` started what can be."""

import os
from functools import cached_property
from uuid import uuid4

from django.core.files.base import ContentFile

from agents import direct_runs
from agents.builtin.context import RunRequest
from agents.models.conversations import Conversation
from agents.models.custom_agents import Agent
from agents.models.runs import RunStatus
from agents.models.tools import AllowedTarget, ToolCall, ToolRule
from agents.runs import records
from agents.runs.privacy import KeyedVault
from approvals.models import Approval
from flows.notices.models import Delivery, Notice
from flows.spend.models import Alert
from flows.triggers.models import Firing
from knowledge.models import Triple
from qadra import connections
from qadra.connections.secrets import OAuthClient
from qadra.core import members, storage, tokens
from qadra.core.actors import Actor
from qadra.core.models import AuditEntry
from tests.graphs import asks, line, node, sets

QUESTION = line(asks())
TRIED = {"node": {"id": "n1", **sets(a=1)}}
FAILING_ITEMS = line(node("Map", items="items", flow=line(sets(a="{{ unset }}")), on_item_error="continue"))


def unique():
    return f"n{uuid4().hex[:12]}"


class World:
    """Each property is an id, for a path."""

    def __init__(self, owner, builder, service_url):
        self.owner, self.builder, self.service_url = owner, builder, service_url
        self.tenant, self.actor = owner.tenant.pk, Actor.of(owner.user.memberships.get())
        self.here = {"tenant": owner.tenant}

    def __getitem__(self, name):
        return getattr(self, name)

    @cached_property
    def flow(self):
        return self.builder.save(QUESTION)["id"]

    @cached_property
    def publish_request(self):
        path = f"/flows/{self.builder.save(line(), requires_approval=True)['id']}"
        self.builder.call("PUT", f"{path}/draft", {"flow_data": QUESTION})
        return self.builder.post(f"{path}/publish")["request"]["id"]

    @cached_property
    def case(self):
        return self.builder.post(f"/flows/{self.flow}/cases", {"name": unique()})["id"]

    @cached_property
    def flow_with_case(self):
        return self.case and self.flow

    @cached_property
    def execution(self):
        return self.owner.run({"id": self.flow})["id"]

    @cached_property
    def failed(self):
        return self.owner.run(self.builder.save(line(node("SetState", values={"a": "{{ unset }}"}))))["id"]

    @cached_property
    def trial(self):
        return self.builder.post(f"/flows/{self.flow}/trials?wait=60", TRIED)["id"]

    @cached_property
    def batch(self):
        return self.owner.run(self.builder.save(FAILING_ITEMS), {"items": [1]})["id"]

    @cached_property
    def question(self):
        return self.owner.read({"id": self.execution})["waiting"][0]["wait_id"]

    @cached_property
    def file(self):
        return storage.store(self.actor, "note.txt", ContentFile(b"note")).id

    @cached_property
    def trigger(self):
        return self.builder.post(f"/flows/{self.flow}/triggers", {"name": unique(), "kind": "webhook"})["id"]

    @cached_property
    def firing(self):
        return Firing.objects.create(trigger_id=self.trigger, flow_id=self.flow, outcome="skipped").id

    @cached_property
    def hook(self):
        return self.builder.post("/notices/hooks", {"name": unique(), "url": self.service_url, "role": "nobody"})["id"]

    @cached_property
    def delivery(self):
        notice = Notice.objects.create(**self.here, kind="input", is_addressed=True)
        return Delivery.objects.create(notice=notice, user=self.owner.user, status="sent").id

    @cached_property
    def budget(self):
        return self.builder.post("/budgets", {"usd": 0, "flow": self.builder.save(QUESTION)["name"]})["id"]

    @cached_property
    def alert(self):
        return Alert.objects.get(budget=self.budget).id

    @cached_property
    def document(self):
        return self.builder.post("/knowledge/documents", {"title": unique(), "text": unique()})["id"]

    @cached_property
    def triple(self):
        self.builder.post("/knowledge/triples", {"subject": unique(), "predicate": "is", "object": "here"})
        return Triple.objects.latest("created_at").id

    @cached_property
    def approval(self):
        asked = {"tool": "restart_container", "target": "checkout", "requester": self.builder.user}
        return Approval.objects.create(**self.here, **asked, requested_by=self.builder.user.username).id

    @cached_property
    def run(self):
        return direct_runs.create(self.actor, RunRequest(agent="knowledge", question="Well?"), KeyedVault()).id

    @cached_property
    def ended_run(self):
        records.close(self.run, RunStatus.COMPLETED)
        return self.run

    @cached_property
    def conversation(self):
        return self.owner.post("/conversations", {"flow_id": self.flow})["id"]

    @cached_property
    def message(self):
        self.owner.post(f"/conversations/{self.conversation}/messages", {"content": "Hello"})
        return Conversation.objects.get(pk=self.conversation).messages.get(role="assistant").id

    @cached_property
    def failed_chat(self):
        flow = self.builder.save(line(output={"answer": "{{ unset }}"}))
        return self.owner.post("/conversations", {"flow_id": flow["id"]})["id"]

    @cached_property
    def failed_reply(self):
        return self.owner.post(f"/conversations/{self.failed_chat}/messages", {"content": "Hello"})["id"]

    @cached_property
    def member(self):
        return members.add(self.owner.tenant, unique()).id

    @cached_property
    def token(self):
        return tokens.create(self.owner.user.memberships.get())[0].id

    @cached_property
    def connection_name(self):
        return connections.save(self.owner.tenant, unique(), self.service_url, is_trusted=False).name

    @cached_property
    def connection(self):
        return connections.named(self.owner.tenant.pk, self.connection_name).id

    @cached_property
    def oauth_connection(self):
        client = OAuthClient(token_url=self.service_url, client_id="qadra", authorize_url=self.service_url)
        return connections.save(self.owner.tenant, unique(), self.service_url, oauth=client, is_trusted=False).id

    @property
    def tenant_name(self):
        return self.owner.tenant.name

    @cached_property
    def model_name(self):
        url, options = os.environ.get("OPENAI_BASE_URL", self.service_url), {"provider": "vllm", "models": ["small"]}
        return connections.save(self.owner.tenant, unique(), url, kind="model", options=options, is_trusted=False).name

    @cached_property
    def model_connection(self):
        return connections.named(self.owner.tenant.pk, self.model_name).id

    @cached_property
    def agent(self):
        return Agent.objects.create(**self.here, name=unique(), instructions="Help.").id

    @cached_property
    def rule(self):
        return ToolRule.objects.create(**self.here, tool=unique(), risky=True).id

    @cached_property
    def target(self):
        return AllowedTarget.objects.create(**self.here, tool="docker_read", name=unique()).id

    @cached_property
    def call(self):
        return ToolCall.objects.create(**self.here, tool="docker_read", outcome="ok", duration_ms=1).id

    @cached_property
    def entry(self):
        return AuditEntry.objects.filter(**self.here).earliest("created_at").id
