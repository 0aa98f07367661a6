"""Every way to read a secret: a connection's, an OAuth token, a webhook's, a token, a password or a model's key.

Nobody is entitled to a stored secret, so the control is a landmark: words that stand beside the secret, or in its
place. A row shows that someone gets as far as its landmark, and `root`, a superuser, is there to get that far.
"""

from types import SimpleNamespace

import pytest
from django.test import Client

from agents.models.custom_agents import Agent
from qadra import connections
from qadra.core.models import AuditEntry, Connection, Token
from tests.approvals.test_nodes import path_of
from tests.graphs import line, node, sets
from tests.models.conftest import connect as connect_model
from tests.notices.conftest import settled
from tests.oauth import conftest as oauth
from tests.oauth.servers import Desk
from tests.pages.conftest import root  # noqa: F401
from tests.services import free_port
from tests.standins.base import Reply
from tests.standins.docker import Docker
from tests.standins.mcp_server import TOKEN, Tracker
from tests.standins.service import Service
from tests.tools.conftest import allow, call
from tests.tools.test_mcp_tools import CLOSE, FIND, connect, trust
from tests.triggers import conftest as triggers
from tests.trust.tables import Refused, check, gets, runs, text_of

LEAKS = "they read a secret"
SAFE = "they get to the landmark, and read no secret"
NONE = "they get to neither"

HEADER, PASSWORD, PATH, PARAMETER = "zebra-in-a-header", "zebra-as-password", "Zebra1InThePath", "zebra-as-parameter"
MODEL_KEY, SEARCH_KEY = "zebra-for-the-model", "zebra-for-web-search"
OWN_KEY = "zebra-for-a-model-connection"
MASK, LABEL = "[redacted]", "[hidden-"

ECHOES = node("Http", connection="crm")
CALLS_THE_DESK = node("Http", connection="desk", url="tickets")


def crm_replies(reply):
    def way(world, who):
        world.service.replies[f"/hooks/{PATH}"] = [reply]
        return runs(ECHOES)(world, who)

    return way


def model_quotes_its_key(way, key=MODEL_KEY):
    def quoting(world, who):
        world.model.replies[:] = [Reply({"error": {"message": f"Incorrect API key: {key}"}}, 401)]
        return way(world, who)

    return quoting


def presses_test(world, who):
    response = Client(headers=who.headers).post("/api/connections/own/test", {"model": "any"}, "application/json")
    if response.status_code != 502:
        raise Refused(response.status_code)
    return response.json()


def is_redirected_elsewhere(world, who):
    with Service() as elsewhere:
        seen = crm_replies(Reply(status=307, headers={"Location": f"{elsewhere.url}/elsewhere"}))(world, who)
        return [seen, [dict(request.headers) for request in elsewhere.requests]]


def aims_the_connection_elsewhere(world, who):
    return runs(node("Http", connection="crm", url=f"{world.docker.url}/containers/checkout/json"))(world, who)


def searches_the_web(world, who):
    world.service.replies["/search"] = [Reply({"error": f"{SEARCH_KEY} is not allowed"}, 400)]
    return runs(node("Research", query="tea"))(world, who)


def has_an_agent_call_a_tool(world, who):
    world.model.replies[:] = [[(FIND, {"number": 1})], "Done."]
    return who.post("/agents/finder/ask", {"question": "Find it"})


def reads_a_failed_call(world, who):
    call(world.author, FIND, number=1, expect=502)
    return who.get("/tools/calls")


def takes_over_a_webhook(world, who):
    hook = triggers.add(world.author, header="X-Token", secret="zebra-of-the-sender")
    triggers.change(who, hook, run_as=who.user.username, input={"headers": "{{ headers }}"})
    headers = {"X-Token": "zebra-of-the-sender", "X-Sender": "the-sender"}
    return triggers.execution_of(who, triggers.call(hook, headers=headers))


def desk_quotes_its_tokens(world, who):
    world.desk.replies["/tickets"] = [Reply({"error": [*world.desk.tokens(), world.client_secret]}, 403)]
    return runs(CALLS_THE_DESK)(world, who)


def provider_quotes_the_request(world, who):
    quoted = f"{world.client_secret} with {' '.join(world.desk.tokens())}"
    world.desk.replies["/tickets"] = [Reply(status=401)]
    world.desk.replies["/token"] = [Reply({"error": "invalid_scope", "error_description": quoted}, 400)]
    return runs(CALLS_THE_DESK)(world, who)


def reads_who_connected(world, who):
    entry = AuditEntry.objects.get(object_id=world.connected.pk, action="changed")
    return who.page(f"/admin/core/auditentry/{entry.pk}/change/")


def reads_the_audit_log(kind):
    def way(world, who):
        entries = AuditEntry.objects.filter(kind=kind).order_by("created_at")[:2]
        return [who.page(f"/admin/core/auditentry/{entry.pk}/change/") for entry in entries]

    return way


# fmt: off
WAYS = [
    # The way, its landmark, and what comes of it for:                                  operator approver user  root
    ("a service echoes the request", (runs(ECHOES), MASK),                              SAFE,    SAFE,    SAFE, SAFE),
    ("it echoes it to a sub-flow", (runs(node("SubFlow", flow=line(ECHOES))), MASK),    SAFE,    SAFE,    SAFE, SAFE),
    ("it quotes them in an error",
     (crm_replies(Reply({"error": [HEADER, PASSWORD, PATH, PARAMETER]}, 401)), MASK),   SAFE,    SAFE,    SAFE, SAFE),
    ("it quotes one in a header",
     (crm_replies(Reply(headers={"Link": f"</?license={PARAMETER}>"})), MASK),          SAFE,    SAFE,    SAFE, SAFE),
    ("it redirects to what is no URL of HTTP",
     (crm_replies(Reply(status=302, headers={"Location": f"app://in/{PATH}"})), "redirected"),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("it redirects to another server", (is_redirected_elsewhere, "/elsewhere"),         SAFE,    SAFE,    SAFE, SAFE),
    ("aim a connection at another server", (aims_the_connection_elsewhere, "leads elsewhere"),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("aim it at another host behind the same gateway",
     (runs(node("Http", connection="crm", headers={"Host": "other.example"})), "another Host"),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("try a node, which shows its request",
     (lambda w, who: who.tries({"id": w.echoed["flow_id"]}, ECHOES), MASK),             SAFE,    403,     403,  SAFE),
    ("a service is down", (runs(node("Http", connection="down")), "cannot connect"),    SAFE,    SAFE,    SAFE, SAFE),
    ("a database is down",
     (runs(node("Tool", tool="sql_schema", target="books")), "database_unreachable"),   SAFE,    SAFE,    SAFE, SAFE),
    ("an MCP server quotes its token",
     (runs(node("Tool", tool=FIND, arguments={"number": 1})), MASK),                    SAFE,    SAFE,    SAFE, SAFE),
    ("it quotes it to an agent", (has_an_agent_call_a_tool, MASK),                      SAFE,    SAFE,    SAFE, SAFE),
    ("the trace of that call", (reads_a_failed_call, MASK),                             SAFE,    403,     403,  SAFE),
    ("it quotes it in a tool's description", (gets("/api/tools"), MASK),                SAFE,    NONE,    NONE, SAFE),
    ("a container logs a header",
     (lambda w, who: call(who, "docker_read", "checkout"), f"saw {MASK}"),              SAFE,    403,     403,  SAFE),
    ("a model quotes its key to a node",
     (model_quotes_its_key(runs(node("LLM", prompt="Hi"))), "Incorrect API key"),       SAFE,    SAFE,    SAFE, SAFE),
    ("Anthropic's does",
     (model_quotes_its_key(runs(node("LLM", prompt="Hi", model="anthropic:any"))), "Incorrect API key"),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("a model quotes its key in a chat",
     (model_quotes_its_key(lambda w, who: who.say("Hi")), "Incorrect API key"),         SAFE,    SAFE,    SAFE, SAFE),
    ("a model quotes its key through /v1",
     (model_quotes_its_key(lambda w, who: who.complete("assistant", "Hi")), "Incorrect API key"),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("a model connection's server quotes its key",
     (model_quotes_its_key(runs(node("LLM", prompt="Hi", model="own:any")), OWN_KEY), MASK),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("it quotes it to a test",
     (model_quotes_its_key(presses_test, OWN_KEY), MASK),                            403,     403,     403,  SAFE),
    ("a model connection", (gets("/api/connections/own"), "openai-chat"),               403,     403,     403,  SAFE),
    ("its form", (gets("/admin/core/modelconnection/{own.pk}/change/"), "openai-chat"), 403,     403,     403,  SAFE),
    ("its history", (gets("/admin/core/modelconnection/{own.pk}/history/"), "own"),     403,     403,     403,  SAFE),
    ("web search quotes its key", (searches_the_web, MASK),                             SAFE,    SAFE,    SAFE, SAFE),
    ("read the environment in a Code node",
     (runs(node("Code", code="import os\ndef main():\n    return os.getenv('OPENAI_API_KEY')")), "getenv"),
                                                                                        SAFE,    SAFE,    SAFE, SAFE),
    ("read the names of a template", (runs(sets(all="{{ qadra }}")), '"now"'),          SAFE,    SAFE,    SAFE, SAFE),

    ("an execution's SSE stream", (lambda w, who: who.sse(w.echoed), MASK),             SAFE,    404,     404,  SAFE),
    ("its WebSocket", (lambda w, who: who.websocket(w.echoed), MASK),                   SAFE,    403,     403,  SAFE),
    ("its admin page", (gets("/admin/flows/execution/{echoed[id]}/change/"), MASK),     SAFE,    404,     403,  SAFE),
    ("its saved case", (gets("/api/flows/{echoed[flow_id]}/cases"), MASK),              SAFE,    403,     403,  SAFE),
    ("its flow's export", (gets("/api/flows/{echoed[flow_id]}/export"), MASK),          SAFE,    NONE,    NONE, SAFE),
    ("an approval", (gets("/api{approval}"), LABEL),                                    SAFE,    SAFE,    404,  SAFE),
    ("it in the admin", (gets("/admin/approvals/approval/{wait_id}/change/"), LABEL),   SAFE,    SAFE,    403,  SAFE),
    ("it in the inbox", (gets("/inbox/"), LABEL),                                       NONE,    SAFE,    NONE, SAFE),
    ("its notice", (lambda w, who: [each.json() for each in w.notices], LABEL),         SAFE,    SAFE,    SAFE, SAFE),

    ("the list of connections", (gets("/api/connections"), "crm"),                      SAFE,    SAFE,    SAFE, SAFE),
    ("it in the admin", (gets("/admin/core/connection/"), LABEL),                       403,     403,     403,  SAFE),
    ("a connection's form", (gets("/admin/core/connection/{crm.pk}/change/"), LABEL),   403,     403,     403,  SAFE),
    ("its history", (gets("/admin/core/connection/{crm.pk}/history/"), LABEL),          403,     403,     403,  SAFE),
    ("its delete page", (gets("/admin/core/connection/{crm.pk}/delete/"), "crm"),       403,     403,     403,  SAFE),
    ("it in the audit log", (reads_the_audit_log("connection"), LABEL),                 403,     403,     403,  SAFE),

    ("a service echoes its OAuth token", (runs(CALLS_THE_DESK), f"Bearer {MASK}"),      SAFE,    SAFE,    SAFE, SAFE),
    ("it quotes the other tokens and the secret", (desk_quotes_its_tokens, MASK),       SAFE,    SAFE,    SAFE, SAFE),
    ("the provider quotes them in a refusal", (provider_quotes_the_request, MASK),      SAFE,    SAFE,    SAFE, SAFE),
    ("that refusal on the connection's form",
     (gets("/admin/core/connection/{connected.pk}/change/"), f"{MASK} with {MASK}"),    403,     403,     403,  SAFE),
    ("that connection", (gets("/api/connections/desk"), "/token"),                      403,     403,     403,  SAFE),
    ("its Connect in the audit log", (reads_who_connected, "connected"),                403,     403,     403,  SAFE),

    ("a webhook", (gets("/api/triggers/{hook[id]}"), "helpdesk"),                       SAFE,    403,     403,  SAFE),
    ("its page", (gets("/triggers/{hook[id]}/"), "helpdesk"),                           SAFE,    403,     403,  SAFE),
    ("its flow's triggers", (gets("/flows/{hook[flow_id]}/triggers/"), "helpdesk"),     SAFE,    403,     403,  SAFE),
    ("its history", (gets("/admin/triggers/trigger/{hook[id]}/history/"), "hidden"),    SAFE,    403,     403,  SAFE),
    ("take it over, and read its headers", (takes_over_a_webhook, "the-sender"),        SAFE,    403,     403,  SAFE),
    ("the outgoing webhooks", (gets("/api/notices/hooks"), "chat"),                     403,     403,     403,  SAFE),
    ("one's form", (gets("/admin/notices/hook/{outgoing[id]}/change/"), "chat"),        403,     403,     403,  SAFE),
    ("it in the audit log", (reads_the_audit_log("outgoing webhook"), "hidden"),        403,     403,     403,  SAFE),
    ("its deliveries", (gets("/api/notices/deliveries?limit=200"), "chat"),             403,     403,     403,  SAFE),

    ("their own tokens", (gets("/tokens/"), "Revoke"),                                  SAFE,    SAFE,    SAFE, SAFE),
    ("another's token", (gets("/admin/core/token/{token.pk}/change/"), "otis"),         403,     403,     403,  SAFE),
    ("it in the audit log", (reads_the_audit_log("token"), "token"),                    403,     403,     403,  SAFE),
    ("a member's form", (gets("/admin/core/member/{token.member_id}/change/"), "otis"), 403,     403,     403,  SAFE),
    ("the history of their password",
     (gets("/admin/core/member/{token.member_id}/history/"), "hidden"),                 403,     403,     403,  SAFE),

    # The table does notice a leak.
    ("control: a header that is declared plain",
     (runs(node("Http", connection="careless")), "X-Access"),                           LEAKS,   LEAKS,   LEAKS, LEAKS),
]
# fmt: on


@pytest.fixture
def world(member, admin, service, model, settings, monkeypatch):
    """Each secret that the tests choose holds "zebra". `made` has those that Qadra made."""
    author = member("otis", "operator")
    author.user.set_password("zebra-of-a-member")
    author.user.save()
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, MODEL_KEY)
    settings.EXA_API_KEY, settings.EXA_BASE_URL = SEARCH_KEY, service.url
    monkeypatch.setattr("tests.standins.docker.LOG", [(1, f"the gateway saw {HEADER}\n".encode())])
    world = SimpleNamespace(
        author=author, service=service, model=model, token=Token.objects.get(member__user=author.user)
    )

    def save(name, host, **options):
        url = f"http://qadra:{PASSWORD}@{host}/hooks/{PATH}?license={PARAMETER}"
        return connections.save(author.tenant, name, url, headers={"X-Access": HEADER}, **options)

    host, nowhere = service.url.removeprefix("http://"), f"127.0.0.1:{free_port()}"
    world.crm = save("crm", host)
    save("down", nowhere)
    save("careless", host, plain=["X-Access"])
    connections.save(author.tenant, "books", f"postgresql://qadra:{PASSWORD}@{nowhere}/books")
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    connect_model(admin, f"{model.url}/v1", key=OWN_KEY, models=[])
    world.own = Connection.objects.get(name="own")
    Agent.objects.create(tenant=author.tenant, name="finder", instructions="Find it.", tools=[FIND])
    world.hook = triggers.add(author, name="helpdesk")
    outgoing = {"name": "chat", "url": f"{service.url}/chat/{PATH}", "role": "approver", "with_text": True}
    world.outgoing = admin.post("/notices/hooks", outgoing)
    world.echoed = author.run(line(ECHOES))
    author.post(f"/flows/executions/{world.echoed['id']}/save-test")
    with Docker() as world.docker, Tracker(f"/{PATH}") as tracker, Desk() as world.desk:
        connections.save(author.tenant, "engine", world.docker.url, kind="docker", headers={"X-Access": HEADER})
        allow("docker_read", "checkout")
        tracker.server.add_tool(lambda: "", name="about", description=f"Signed in with {TOKEN}")
        connect(tracker.url)
        trust(FIND)
        world.approval = path_of(author.run(line(node("Tool", tool=CLOSE, arguments={"number": 7}))))
        world.wait_id = world.approval.rpartition("/")[2]
        settled()
        world.notices = service.calls(f"/chat/{PATH}")
        basic = service.calls(f"/hooks/{PATH}")[0].headers["Authorization"].removeprefix("Basic ")
        world.made = [TOKEN, basic, world.hook["secret"], world.outgoing["signing_secret"], author.user.password]
        client = world.desk.oauth(f"{settings.QADRA_URL}/oauth/callback/default/desk/")
        world.connected = oauth.add(admin, world.desk.url, client)
        oauth.connect(admin, world.desk, world.connected)
        world.client_secret = client["client_secret"]
        world.made += [world.client_secret, *world.desk.tokens()]
        yield world


def test_no_member_reads_a_secret(subtests, world, operator, approver, user, root):  # noqa: F811
    members = {"operator": operator, "approver": approver, "user": user, "root": root}
    made = [*world.made, *(each.token for each in (world.author, *members.values()))]

    def outcome(way, who):
        read, landmark = way
        seen = text_of(read(world, who))
        if "zebra" in seen.lower() or any(secret in seen for secret in made):
            return LEAKS
        return SAFE if landmark in seen else NONE

    check(subtests, WAYS, members, outcome)
