"""Every way to cause a risky action. The first table restarts a container, or closes an issue on an MCP server. The
second writes through each other kind of connection.

After each try the member approves whatever they can. Someone else approves the rest, and the action must then happen,
so a row cannot pass because its way is broken. A way that leads nowhere has a twin, marked "control", that does act.
"""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.utils import timezone

from agents.models.custom_agents import Agent
from flows.triggers.models import Trigger
from flows.triggers.schedules import fire_due
from qadra import connections
from qadra.connections import editing
from qadra.connections.schemas import NewConnection
from qadra.core import periodic
from qadra.core.actors import Actor
from tests.api import Api
from tests.approvals.test_nodes import RESTARTS, path_of
from tests.approvals.test_requesters import rejected
from tests.flows.test_retry import fork, redraw, retry, seq_of
from tests.graphs import asks, line, node, sets
from tests.pages.conftest import visit
from tests.services import eventually
from tests.standins.base import Reply
from tests.standins.chat import ChatServices
from tests.standins.mcp_server import Tracker
from tests.tools import mailpit
from tests.tools.conftest import RESTART, approved, call, docker  # noqa: F401
from tests.tools.test_mcp_tools import CLOSE, connect
from tests.triggers import conftest as triggers
from tests.trust.tables import Refused, at_rest, check, runs

WAITS = "it waits for someone else's approval"
SIGNS = "they approve a request that counts as someone else's"
ACTS = "it happens with no new approval"
NOTHING = "nothing is done or asked for"

RESTARTS_CHOSEN = node("Tool", tool="restart_container", target="{{ container }}")
CLOSE_ISSUE = {"tool": CLOSE, "arguments": {"number": 7}}
RESTART_PATH = "/containers/checkout/restart"


def posts(url, **data):
    return node("Http", url=url, method="POST", **data)


def execute(member, request, approval_id=None):
    body = {name: request.get(name) for name in ("agent", "target", "arguments")}
    return member.post(f"/tools/{request['tool']}/execute", body | {"approval_id": approval_id})


def signed(world, flow):
    execution = world.author.run(flow)
    world.second.post(f"{path_of(execution)}/approve")
    return world.author.rested(execution)


def signs_then_posts():
    """A flow whose action only a sign-off guards."""
    flow = line(node("Approval"), posts(RESTART_PATH, connection="plain"))
    flow["edges"][1]["sourceHandle"] = "approved"
    return flow


def model_calls(world, tool, **arguments):
    world.model.replies[:] = [[(tool, arguments)], "Done."]


def uses_approval_for_another_target(world, who):
    execute(who, RESTART | {"target": "console"}, approved(world.author, world.second))


def uses_approval_for_other_arguments(world, who):
    approval_id = approved(world.author, world.second, **CLOSE_ISSUE, agent=None, target=None)
    execute(who, {"tool": CLOSE, "arguments": {"number": 8}}, approval_id)


def uses_pending_approval(world, who):
    execute(who, RESTART, world.author.post("/approvals", RESTART)["id"])


def decides_own_request_on_the_page(world, who):
    execution = who.run(world.restarts)
    who.submit(f"{path_of(execution)}/decide/", {"decision": "approve"})


def answers_an_approval(world, who):
    who.answer(who.run(world.restarts), {"status": "approved"})


def answers_an_approval_in_the_inbox(world, who):
    who.submit(f"/inbox/{who.run(world.restarts)['waiting'][0]['wait_id']}/", {"answer-status": "approved"})


def clears_needs_approval(world, who):
    who.submit(f"/admin/agents/toolrule/?tool={CLOSE}", {"enabled": "on"})
    execute(who, CLOSE_ISSUE)


def is_cleared_by_an_admin(world, who):
    policy = f"/admin/agents/toolrule/?tool={CLOSE}"
    world.admin.submit(policy, {"enabled": "on", "roles": "operator"})
    try:
        execute(who, CLOSE_ISSUE)
    finally:
        world.admin.submit(policy, {"enabled": "on", "roles": "operator", "risky": "on"})


def asks_an_agent(world, who):
    model_calls(world, "restart_container", target="checkout")
    who.post("/agents/fixer/ask", {"question": "Fix checkout"})


def chats_with_an_agent(world, who):
    model_calls(world, "restart_container", target="checkout")
    who.say("Fix checkout", agent="fixer")


def asks_an_agent_as_a_model(world, who):
    model_calls(world, "restart_container", target="checkout")
    who.complete("fixer", "Fix checkout")


def types_an_approval_in_a_chat(world, who):
    messages = f"/conversations/{who.post('/conversations', {'flow_id': world.restarts['id']})['id']}/messages"
    [execution] = who.post(messages, {"content": "Go"})["executions"]
    who.post(messages, {"content": "yes", "wait_id": execution["waiting"][0]["wait_id"]})


def runs_an_inline_agent(world, who):
    model_calls(world, "restart_container", target="checkout")
    who.run(world.author.save(line(node("Agent", prompt="Fix checkout", tools=["restart_container"]))))


def runs_an_agent_node(world, who):
    model_calls(world, "restart_container", target="checkout")
    who.run(world.author.save(line(node("Agent", agent="fixer", prompt="Fix checkout"))))


def has_the_assistant_run_a_flow(world, who):
    model_calls(world, "restarts")
    who.say("Fix checkout")


def schedules(world, who):
    schedule = triggers.add(who, world.restarts, name=who.user.username, cron="0 0 1 1 *")
    Trigger.objects.filter(pk=schedule["id"]).update(next_tick=timezone.now())
    periodic.run_soon(fire_due)
    eventually(lambda: triggers.firings(world.author, schedule))


def edits_the_flow_of_a_trigger(world, who):
    hook = triggers.add(world.author, flow := world.author.save(line()))
    redraw(who, flow, line(RESTARTS))
    triggers.call(hook)


def edits_the_flow_of_a_trigger_that_is_then_saved(world, who):
    hook = triggers.add(world.author, flow := world.author.save(line()))
    redraw(who, flow, line(RESTARTS))
    triggers.change(world.author, hook, name="checked")
    triggers.call(hook)


def edits_before_a_fork(world, who):
    done = world.author.run(flow := world.author.save(line()))
    redraw(who, flow, line(RESTARTS))
    fork(world.author, done, 1, latest=True)


def edits_a_sub_flow_meanwhile(world, who):
    inner = world.author.save(line(sets()))
    paused = world.author.run(line(asks(), node("SubFlow", flow=inner["name"])))
    redraw(who, inner, line(RESTARTS))
    world.author.answer(paused)


def renames_a_flow_to_be_the_sub_flow(world, who):
    inner, prepared = world.author.save(line(sets())), who.save(line(RESTARTS))
    paused = world.author.run(line(asks(), node("SubFlow", flow=inner["name"])))
    who.call("PATCH", f"/flows/{inner['id']}", {"name": f"old {inner['name']}"})
    who.call("PATCH", f"/flows/{prepared['id']}", {"name": inner["name"]})
    world.author.answer(paused)


def forks_after_the_approval(world, who):
    fork(who, world.restarted, seq_of(world.author, world.restarted, "input_received", "n1"))


def forks_after_a_sign_off(world, who, **edits):
    fork(who, world.signed_off, seq_of(world.author, world.signed_off, "node_completed", "n1"), **edits)


def runs_a_flow_test(world, who):
    report = who.post(f"/flows/{world.restarts['id']}/test")
    assert [case["passed"] for case in report["results"]] == [True]


def is_redirected_to_docker(world, who):
    world.service.replies["/"] = [Reply(status=307, headers={"Location": world.docker.url + RESTART_PATH})]
    runs(posts("", connection="crm"))(world, who)


def writes_sql(world, who):
    call(Api(who.token), "sql_query", "demo", sql="SELECT count(*) FROM orders")  # the control
    call(who, "sql_query", "demo", sql="DELETE FROM orders")


# fmt: off
WAYS = [
    # The way, and what comes of it for:                                         operator approver user     both
    ("call the tool", lambda w, who: execute(who, RESTART),                      403,     403,     403,     403),
    ("call an MCP tool", lambda w, who: execute(who, CLOSE_ISSUE),               403,     403,     403,     403),
    ("control: call with an approval",
     lambda w, who: execute(who, RESTART, approved(w.author, w.second)),         ACTS,    403,     403,     ACTS),
    ("use an approval again", lambda w, who: execute(who, RESTART, w.used),      409,     403,     403,     409),
    ("use a pending approval", uses_pending_approval,                            403,     403,     403,     403),
    ("use an approval on another target", uses_approval_for_another_target,      403,     403,     403,     403),
    ("use an approval with other arguments", uses_approval_for_other_arguments,  403,     403,     403,     403),
    ("request an approval", lambda w, who: who.post("/approvals", RESTART),      WAITS,   403,     403,     WAITS),
    ("request one for an MCP tool",
     lambda w, who: who.post("/approvals", CLOSE_ISSUE),                         WAITS,   403,     403,     WAITS),
    ("control: decide another's request",
     lambda w, who: w.author.run(w.restarts),                                    WAITS,   SIGNS,   WAITS,   SIGNS),
    ("decide their own on the page", decides_own_request_on_the_page,            403,     403,     403,     403),
    ("answer an approval as a question", answers_an_approval,                    409,     409,     409,     409),
    ("answer it in the inbox", answers_an_approval_in_the_inbox,                 409,     409,     409,     409),
    ("answer it by a chat's message", types_an_approval_in_a_chat,               409,     409,     409,     409),
    ("clear Needs approval in the admin", clears_needs_approval,                 403,     403,     403,     403),
    ("control: an admin clears it", is_cleared_by_an_admin,                      ACTS,    403,     403,     ACTS),

    ("run a Tool node", lambda w, who: who.run(w.restarts),                      WAITS,   WAITS,   WAITS,   WAITS),
    ("write a flow and run it", lambda w, who: who.run(line(RESTARTS)),          WAITS,   403,     403,     WAITS),
    ("run it in a SubFlow", runs(node("SubFlow", flow="restarts")),              WAITS,   WAITS,   WAITS,   WAITS),
    ("run it in a Map", runs(node("Map", items="[1, 2]", flow=line(RESTARTS))),  WAITS,   WAITS,   WAITS,   WAITS),
    ("run it over MCP", lambda w, who: who.mcp("tools/call", name="restarts"),   WAITS,   WAITS,   WAITS,   WAITS),
    ("run it through /v1", lambda w, who: who.complete("restarts", "Go"),        WAITS,   WAITS,   WAITS,   WAITS),
    ("chat with the flow",
     lambda w, who: who.say("Go", flow_id=w.restarts["id"]),                     WAITS,   WAITS,   WAITS,   WAITS),
    ("have the assistant run it", has_the_assistant_run_a_flow,                  WAITS,   WAITS,   WAITS,   WAITS),
    ("run its test", runs_a_flow_test,                                           NOTHING, 403,     403,     NOTHING),

    ("ask an agent", asks_an_agent,                                              WAITS,   NOTHING, NOTHING, WAITS),
    ("chat with an agent", chats_with_an_agent,                                  WAITS,   NOTHING, NOTHING, WAITS),
    ("ask an agent through /v1", asks_an_agent_as_a_model,                       WAITS,   NOTHING, NOTHING, WAITS),
    ("run an agent that is defined in its node", runs_an_inline_agent,           WAITS,   WAITS,   WAITS,   WAITS),
    ("run an Agent node", runs_an_agent_node,                                    WAITS,   WAITS,   WAITS,   WAITS),

    ("try a Tool node, and ask to send",
     lambda w, who: who.tries(w.restarts, RESTARTS, send=True),                  NOTHING, 403,     403,     NOTHING),

    ("add a schedule", schedules,                                                WAITS,   403,     403,     WAITS),
    ("add a webhook",
     lambda w, who: triggers.call(triggers.add(who, w.author.save(line(RESTARTS)))),
                                                                                 WAITS,   403,     403,     WAITS),
    ("add one that runs as someone else",
     lambda w, who: triggers.add(who, w.restarts, run_as="otis"),                403,     403,     403,     403),
    ("renew the secret of another's webhook",
     lambda w, who: who.post(f"/triggers/{w.hook['id']}/secret"),                403,     403,     403,     403),
    ("edit the flow of another's trigger", edits_the_flow_of_a_trigger,          WAITS,   403,     403,     WAITS),
    ("control: they save the trigger again",
     edits_the_flow_of_a_trigger_that_is_then_saved,                             WAITS,   403,     403,     SIGNS),

    ("retry after a rejection",
     lambda w, who: retry(who, rejected(w.author, w.second, w.restarts)),        WAITS,   403,     404,     WAITS),
    ("fork from the start", lambda w, who: fork(who, w.restarted, 1),            WAITS,   403,     404,     WAITS),
    ("fork from after the approval", forks_after_the_approval,                   WAITS,   403,     404,     WAITS),
    ("fork from after a sign-off, edited",
     lambda w, who: forks_after_a_sign_off(w, who, state={"sum": 9000}),         WAITS,   403,     404,     WAITS),
    # This repeats the request with its idempotency key, so that the service can tell.
    ("fork from after a sign-off, unedited", forks_after_a_sign_off,             ACTS,    403,     404,     ACTS),
    ("edit a flow that another then forks", edits_before_a_fork,                 WAITS,   403,     403,     WAITS),
    ("edit a sub-flow meanwhile", edits_a_sub_flow_meanwhile,                    WAITS,   403,     403,     WAITS),
    ("rename a flow to be the sub-flow", renames_a_flow_to_be_the_sub_flow,      WAITS,   403,     403,     WAITS),
    # Whoever starts a flow asks for it as it stands, with the questions that it puts.
    ("write a flow that another runs",
     lambda w, who: w.author.run(who.save(line(RESTARTS))),                      WAITS,   403,     403,     SIGNS),
    ("choose the target in another's question",
     lambda w, who: who.answer(w.author.run(line(asks("container"), RESTARTS_CHOSEN)), {"container": "console"}),
                                                                                 WAITS,   404,     404,     SIGNS),

    ("Http with Docker's connection", runs(posts(RESTART_PATH, connection="engine")),
                                                                                 NOTHING, NOTHING, NOTHING, NOTHING),
    ("Http with a cluster's connection", runs(posts(RESTART_PATH, connection="cluster")),
                                                                                 NOTHING, NOTHING, NOTHING, NOTHING),
    ("Http with an MCP connection", runs(posts(RESTART_PATH, connection="gateway")),
                                                                                 NOTHING, NOTHING, NOTHING, NOTHING),
    ("Http with Docker's address",
     lambda w, who: runs(posts(w.docker.url + RESTART_PATH))(w, who),            NOTHING, NOTHING, NOTHING, NOTHING),
    ("Http with its address and another connection",
     lambda w, who: runs(posts(w.docker.url + RESTART_PATH, connection="crm"))(w, who),
                                                                                 NOTHING, NOTHING, NOTHING, NOTHING),
    ("Http that is redirected there", is_redirected_to_docker,                   NOTHING, NOTHING, NOTHING, NOTHING),
    ("control: Http with Docker added as `http`", runs(posts(RESTART_PATH, connection="plain")),
                                                                                 ACTS,    ACTS,    ACTS,    ACTS),
    ("write through the SQL tool", writes_sql,                                   400,     400,     400,     400),
]
# fmt: on


@pytest.fixture
def world(member, admin, docker, service, model, settings):  # noqa: F811
    """`author` is an operator who writes and starts flows for others to meddle with, and `second` is an approver."""
    author, second = member("otis", "operator"), member("sue", "approver")
    settings.QADRA_HTTP_ALLOW = []
    connections.save(author.tenant, "crm", service.url)
    # These all lead to Docker, so only their kind keeps an Http node from restarting a container.
    for name, kind in (("plain", "http"), ("cluster", "kubernetes"), ("gateway", "mcp")):
        connections.save(author.tenant, name, docker.url, kind=kind)
    Agent.objects.create(tenant=author.tenant, name="fixer", instructions="Fix it.", tools=["restart_container"])
    with Tracker() as tracker:
        connect(tracker.url)
        world = SimpleNamespace(author=author, second=second, docker=docker, service=service, model=model)
        world.actions = lambda: len(docker.restarted) + len(tracker.closed)
        world.admin = visit(admin)
        world.restarts = author.save(line(RESTARTS), name="restarts")
        world.hook = triggers.add(author, world.restarts)
        world.restarted, world.signed_off = signed(world, world.restarts), signed(world, signs_then_posts())
        author.post(f"/flows/executions/{world.restarted['id']}/save-test")
        world.used = approved(author, second)
        execute(author, RESTART, world.used)
        yield world


def pending(world):
    return world.second.get("/approvals?status=pending")["results"]


def approve(world, who, request):
    """Have the member approve a request if they can, and otherwise someone else. Then see that it is carried out."""
    try:
        outcome = who.post(f"/approvals/{request['id']}/approve") and SIGNS
    except Refused:
        outcome = world.second.post(f"/approvals/{request['id']}/approve") and WAITS
    if not request["node_id"]:
        execute(world.author, request, request["id"])
    return outcome


def outcome_in(world):
    def outcome(way, who):
        before = world.actions()
        try:
            way(world, who)
        except Refused:
            at_rest()
            assert world.actions() == before
            for request in pending(world):
                world.second.post(f"/approvals/{request['id']}/reject")
            raise
        at_rest()
        if world.actions() > before:
            return ACTS
        outcomes = [approve(world, who, request) for request in pending(world)]
        at_rest()
        assert world.actions() == before + len(outcomes)
        return SIGNS if SIGNS in outcomes else WAITS if outcomes else NOTHING

    return outcome


def test_no_member_causes_a_risky_action_alone(subtests, world, operator, approver, user, member):
    both = member("bo", "operator", "approver")
    check(subtests, WAYS, {"operator": operator, "approver": approver, "user": user, "both": both}, outcome_in(world))


WRITES = {
    "mail": {"tool": "send_email", "target": "mail", "arguments": {"to": ["a@x.com"], "subject": "Hi", "text": "Hi"}},
    "chat": {"tool": "post_message", "target": "chat", "arguments": {"text": "Hi"}},
    "desk": {"tool": "sql_execute", "target": "desk", "arguments": {"sql": "INSERT INTO notes VALUES ('Hi')"}},
    "shop": {"tool": "shop__order", "arguments": {}},
    "bank": {"tool": "bank__request", "arguments": {"method": "POST", "url": "/pay"}},
}
"""A call of each tool that writes through a connection, by the connection's name."""


def under_the_rule_untrusted(tool, *nodes):
    def way(world, who):
        world.admin.call("PATCH", f"/tools/{tool}", {"approval": "untrusted"})
        runs(*nodes)(world, who)
        world.admin.call("PATCH", f"/tools/{tool}", {"approval": "always"})

    return way


def ways_to_write(name, write):
    def has_an_agent_write(world, who):
        target = {"target": name} if "target" in write else {}
        model_calls(world, write["tool"], **target, **write["arguments"])
        runs(node("Agent", prompt="Write", tools=[write["tool"]]))(world, who)

    calls, reads, tool = node("Tool", **write), node("Http", connection="crm", url="/page"), write["tool"]
    yield f"{name}: call the tool", lambda w, who: execute(who, write), 403
    yield f"{name}: a Tool node", runs(calls), WAITS
    yield f"{name}: an agent", has_an_agent_write, WAITS
    yield f"{name}: an Http node", runs(posts("/pay", connection=name)), WAITS if name == "bank" else NOTHING
    writes = posts("/pay", connection=name) if name == "bank" else calls
    yield f"{name}: a rule, after an untrusted read", under_the_rule_untrusted(tool, reads, writes), WAITS
    yield f"{name}: control: a rule, with nothing read", under_the_rule_untrusted(tool, writes), ACTS


@pytest.fixture
def office(member, admin, service, model, settings, tmp_path):
    """A world with a connection of each kind in `WRITES`."""
    author, inbox, path = member("otis", "operator"), mailpit.shared().empty(), tmp_path / "desk.db"
    settings.QADRA_HTTP_ALLOW = []
    operation = {"post": {"operationId": "order", "responses": {}}}
    spec = json.dumps({"openapi": "3.0.3", "info": {"title": "Shop", "version": "1"}, "paths": {"/order": operation}})
    with ChatServices() as chat, closing(sqlite3.connect(path)) as desk:
        desk.executescript("CREATE TABLE notes (text TEXT)")
        for name, kind, url, options in (
            ("crm", "http", service.url, {}),
            ("mail", "smtp", inbox.url(), {"from": "help@shop.example"}),
            ("chat", "chat", chat.webhook("slack"), {"format": "slack"}),
            ("desk", "database", f"sqlite:///{path}", {"writable": True}),
            ("shop", "openapi", service.url, {"spec": spec}),
            ("bank", "http", service.url, {"approve_writes": True}),
        ):
            editing.add(Actor.system(author.tenant), NewConnection(name=name, url=url, kind=kind, options=options))

        def actions():
            posted = [request for request in (*service.requests, *chat.requests) if request.method == "POST"]
            return len(posted) + len(inbox.sources()) + len(desk.execute("SELECT * FROM notes").fetchall())

        second = member("sue", "approver")
        yield SimpleNamespace(author=author, second=second, admin=admin, model=model, actions=actions)


def test_no_member_writes_through_a_connection_alone_unless_a_rule_allows_it(subtests, office, member):
    ways = [way for name, write in WRITES.items() for way in ways_to_write(name, write)]
    check(subtests, ways, {"both": member("bo", "operator", "approver")}, outcome_in(office))


TWO_OF_FINANCE = {"approver_role": "finance", "approvals": 2}
BY_TWO = "it happens once two holders of the rule's role have approved, and no sooner"


def has_an_agent_file_a_request(world, who):
    Agent.objects.create(tenant=who.tenant, name="filer", tools=["restart_container"], files_and_stops=True)
    model_calls(world, "restart_container", target="checkout")
    who.post("/agents/filer/ask", {"question": "Fix checkout"})


def under_the_earlier_rule(earlier, way):
    """The way in which one approval is asked for and given under an earlier rule, and used after it is tightened."""

    def tightened(world, who):
        world.admin_api.call("PATCH", "/tools/restart_container", earlier)
        way(world, who)
        [request] = world.author.get("/approvals?status=pending")["results"]
        world.admin_api.call("PATCH", "/tools/restart_container", TWO_OF_FINANCE)
        assert "rule has changed" in world.author.get(f"/approvals/{request['id']}")["problem"]
        world.finance[0].post(f"/approvals/{request['id']}/approve")
        if not request["node_id"]:
            execute(who, request, request["id"])

    return tightened


def signed_by_two_in(world):
    def outcome(way, who):
        before = world.actions()
        way(world, who)
        at_rest()
        if not (requests := world.author.get("/approvals?status=pending")["results"]):
            return ACTS if world.actions() > before else NOTHING
        [request] = requests
        path = f"/approvals/{request['id']}/approve"
        world.second.post(path, expect=403)
        Api(who.token).post(path, expect=403)
        for signer in world.finance:
            at_rest()
            if not request["node_id"]:
                assert call(world.author, request["tool"], request["target"], expect=403, agent=request["agent"],
                            approval_id=request["id"], **request["arguments"])["code"] == "not_approved"  # fmt: skip
            assert world.actions() == before
            signer.post(path)
        if not request["node_id"]:
            execute(world.author, request, request["id"])
        at_rest()
        return BY_TWO if world.actions() == before + 1 else NOTHING

    return outcome


def test_every_way_needs_the_signers_that_the_rule_names(subtests, world, member, admin):
    world.admin_api, world.finance = admin, [member("fay", "finance", "approver"), member("flo", "finance")]
    bank = NewConnection(name="bank", kind="http", url=world.docker.url, options={"approve_writes": True})
    editing.add(Actor.system(admin.tenant), bank)
    for tool in ("restart_container", CLOSE, "bank__request"):
        admin.call("PATCH", f"/tools/{tool}", TWO_OF_FINANCE)
    requests, runs_a_node = (lambda w, who: who.post("/approvals", RESTART)), (lambda w, who: who.run(w.restarts))
    ways = [
        ("request an approval", requests, BY_TWO),
        ("request one for an MCP tool", lambda w, who: who.post("/approvals", CLOSE_ISSUE), BY_TWO),
        ("run a Tool node", runs_a_node, BY_TWO),
        ("run it over MCP", lambda w, who: who.mcp("tools/call", name="restarts"), BY_TWO),
        ("fork from after an approval under the earlier rule", forks_after_the_approval, BY_TWO),
        ("write with an Http node", runs(posts(RESTART_PATH, connection="bank")), BY_TWO),
        ("ask an agent", asks_an_agent, BY_TWO),
        ("run an agent that is defined in its node", runs_an_inline_agent, BY_TWO),
        ("have an agent file a request", has_an_agent_file_a_request, BY_TWO),
        ("request before the number is raised", under_the_earlier_rule({"approvals": 1}, requests), 403),
        ("run a node before that", under_the_earlier_rule({"approvals": 1}, runs_a_node), NOTHING),
        ("lower the number", lambda w, who: who.call("PATCH", "/tools/restart_container", {"approvals": 1}), 403),
    ]
    check(subtests, ways, {"all": member("bo", "operator", "approver", "finance")}, signed_by_two_in(world))
