"""Adding, choosing and testing models, and who may."""

import io
import json

import pytest
from django.core.management import call_command

from qadra import connections
from qadra.core.errors import Invalid
from qadra.core.models import AuditEntry, Connection
from tests.graphs import line, node
from tests.models.conftest import KEY, connect
from tests.pages.conftest import root, visit  # noqa: F401
from tests.standins.base import Reply
from tests.standins.model import Fails, ModelServer

ASK = node("LLM", prompt="Hi")
PAGE = "/admin/core/modelconnection/"


def command(*arguments):
    call_command(*arguments, "--json", stdout=(out := io.StringIO()))
    return json.loads(out.getvalue())


def naming(model):
    return line(node("LLM", prompt="Hi", model=model))


def keys_sent(server):
    return [request.headers["Authorization"] for request in server.requests]


def test_the_command_adds_a_model_that_a_running_worker_uses_at_its_own_prices(operator, server, settings, monkeypatch):
    settings.QADRA_HTTP_ALLOW = []
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{KEY}\n"))
    options = ["--kind", "model", "--provider", "vllm", "--key", "-", "--price", "1,2", "--price", "big:v2=10,20"]
    assert KEY not in str(command("connection", "add", "own", server.url, *options))
    costs = [operator.run(naming(name))["usage"]["cost_usd"] for name in ("own:small", "own:big:v2")]
    assert costs == pytest.approx([(11 + 7 * 2) / 1e6, (110 + 7 * 20) / 1e6])
    assert (keys_sent(server), server.requests[1].json()["model"]) == ([f"Bearer {KEY}"] * 2, "big:v2")

    assert operator.run(line(ASK))["error_code"] == "no_model"
    assert command("model", "default", "own:small") == {"default": "own:small", "fallback": None, "models": ["own:"]}
    assert operator.run(line(ASK))["status"] == "completed"
    assert command("model", "test", "own:small")["reply"] == "A reply from the model."
    command("connection", "remove", "own")
    assert command("model", "list")["default"] is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"provider": "antropic"}, 'did you mean "anthropic"?'),
        ({"provider": ""}, "needs a provider"),
        ({"provider": "azure", "url": ""}, "needs a URL, such as https://RESOURCE"),
        ({"url": "unix:///run/model.sock"}, "must start with http"),
        ({"url": "http://localhost:1"}, "only the system administrator"),
        ({"url": "http://[::ffff:127.0.0.1]:1"}, "only the system administrator"),
        ({"key": "Bearer abc"}, "without “Bearer”"),
        ({"prices": {"*": {"input": -1, "output": 1}}}, "prices.*.input"),
        ({"kind": "database"}, '"provider" is not a field here'),
    ],
)
def test_a_bad_connection_is_refused_with_its_cause(admin, fields, cause):
    assert cause in connect(admin, **{"url": "https://models.example", **fields}, expect=400)["message"]
    assert not Connection.objects.exists()


def test_a_provider_that_is_an_extra_says_what_to_install(admin, monkeypatch):
    monkeypatch.setattr("qadra.llm.providers.find_spec", lambda name: None)
    assert 'pip install "qadra[google]"' in connect(admin, "", provider="google", expect=400)["message"]


def test_a_key_serves_only_its_own_tenant(admin, outsider, server):
    connect(admin, server.url)
    assert outsider.run(line(ASK))["error_code"] == "no_model"
    assert "must be NAME:MODEL" in outsider.run(naming("own:small"))["error"]
    outsider.call("PUT", "/models", {"default": "own:small"}, expect=400)
    connect(outsider, server.url, key="another-key-0123456789")
    for api in admin, outsider, admin:
        api.run(line(ASK))
    assert keys_sent(server) == [f"Bearer {KEY}", "Bearer another-key-0123456789", f"Bearer {KEY}"]


def test_the_installations_model_stays_the_default_and_a_connection_cannot_take_its_place(admin, model, server):
    connect(admin, server.url, "openai-chat")
    admin.run(line(ASK))
    assert (len(model.requests), server.requests) == (1, [])


def test_a_new_key_holds_at_once_and_a_new_origin_drops_the_secrets(admin, server):
    connect(admin, server.url, headers={"X-Team": "team-secret-0123"})
    with ModelServer() as elsewhere:
        for changes in {"url": f"{server.url}/v1"}, {"key": "rotated-key-0123456789"}, {"url": elsewhere.url}:
            admin.call("PATCH", "/connections/own", changes)
            assert admin.run(line(ASK))["status"] == "completed"
    assert keys_sent(server) == [f"Bearer {KEY}", "Bearer rotated-key-0123456789"]
    assert server.requests[1].headers["X-Team"] == "team-secret-0123"
    assert not {"Authorization", "X-Team"} & set(elsewhere.requests[0].headers)


def test_a_change_of_hosted_provider_takes_its_url_so_that_the_old_one_never_gets_the_new_key(admin):
    connect(admin, "", provider="openai")
    for provider, host, key in ("openai-chat", "api.openai.com", KEY), ("anthropic", "api.anthropic.com", ""):
        admin.call(
            "PATCH", "/connections/own", {"provider": provider, "url": "https://api.openai.com/v1" if key else ""}
        )
        stored = connections.credentials(Connection.objects.get(name="own"))
        assert (host in stored.url, stored.key) == (True, key)
    assert "needs a URL" in admin.call("PATCH", "/connections/own", {"provider": "vllm"}, expect=400)["message"]


def test_a_model_is_not_replaced_by_a_connection_of_another_kind(admin, server):
    connect(admin, server.url)
    with pytest.raises(Invalid, match="is a model"):
        connections.save(admin.tenant, "own", server.url)


def test_a_secret_in_a_models_path_is_not_stored_with_an_agents_turns(admin, server):
    connect(admin, f"{server.url}/gateway/Zebra1InThePath0123/v1")
    done = admin.run(line(node("Agent", prompt="Hi", instructions="Help.")))
    assert (done["status"], "Zebra1" in str(admin.events(done))) == ("completed", False)


def test_the_test_of_a_url_that_a_client_refuses_names_the_cause(admin, server):
    connect(admin, f"{server.url}?region=eu_west+1", provider="bedrock")
    assert "InvalidRegionError" in admin.post("/connections/own/test", {}, expect=400)["message"]


def test_a_chat_says_that_no_model_is_set_up_unless_its_flow_needs_none(admin, settings):
    settings.QADRA_MODEL = ""
    for name, nodes, is_said in ("asks", [ASK], True), ("plain", [], False):
        chat = admin.post("/conversations", {"flow_id": admin.save(line(*nodes), name=name)["id"]})
        assert ("No model is set up" in visit(admin).get(f"/chat/{chat['id']}/").text) == is_said


def test_a_redirect_is_not_followed_with_the_key(admin, server):
    connect(admin, server.url)
    with ModelServer() as elsewhere:
        server.replies = [Reply(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})]
        assert "answered 307" in admin.run(line(ASK))["error"]
    assert not elsewhere.requests


def test_only_the_system_administrator_changes_their_connection_and_vouches_for_no_other(admin, root, server, settings):  # noqa: F811
    connect(admin, server.url)
    settings.QADRA_HTTP_ALLOW = []
    connect(root, server.url, "roots")
    assert admin.post("/connections/roots/test")["reply"]
    admin.call("PATCH", "/connections/roots", {"models": []}, expect=403)
    admin.call("DELETE", "/connections/roots", expect=403)
    connect(admin, "https://models.example", "roots", expect=409)
    assert (
        "only they can change it" in visit(admin).get(f"{PAGE}{Connection.objects.get(name='roots').pk}/change/").words
    )

    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    root.call("PATCH", "/connections/own", {"models": ["large"]})
    settings.QADRA_HTTP_ALLOW = []
    assert "private" in admin.post("/connections/own/test", expect=502)["message"]


def test_a_model_for_some_roles_is_named_only_by_them_in_a_flow_or_through_its_input(member, operator, server):
    finance = member("fay", "admin", "finance")
    connect(finance, server.url, roles=["finance"])
    assert operator.get("/models") == {"default": None, "fallback": None, "models": []}
    operator.post("/flows", {"name": "mine", "flow_data": naming("own:small")}, expect=403)
    assert operator.run(finance.save(naming("own:small")))["status"] == "completed"
    chosen = operator.save(naming("{{ model }}"))
    assert "only for the role finance" in operator.run(chosen, {"model": "own:small"})["error"]
    assert finance.run(chosen, {"model": "own:small"})["status"] == "completed"


def test_an_http_node_cannot_spend_a_models_key(admin, server):
    connect(admin, server.url)
    assert "is a model" in admin.run(line(node("Http", connection="own", url="/chat/completions")))["error"]
    assert not server.requests


def test_the_editor_is_warned_of_a_model_that_is_not_there(admin, server):
    def warnings(flow):
        return " ".join(
            problem["message"] for problem in admin.post("/flows/validate", {"flow_data": flow})["problems"]
        )

    assert "no model is set up" in warnings(line(ASK))
    connect(admin, server.url)
    assert warnings(line(ASK)) == ""
    assert 'did you mean "own"?' in warnings(naming("owm:small"))


def test_an_admin_adds_tests_changes_and_deletes_a_model_in_the_admin(admin, server):
    page = visit(admin)
    typed = {"name": "own", "provider": "openai-chat", "url": server.url, "key": KEY, "models": "small\r\nlarge"}
    refused = page.submit(f"{PAGE}add/", page.fill(f"{PAGE}add/", **typed, prices="cheap"))
    assert "must look like MODEL=2.50,10" in refused.words
    listed = page.submit(f"{PAGE}add/", page.fill(f"{PAGE}add/", **typed, prices="large=$2.50, 10"))
    assert listed.page.select_one("[name=default]")["value"] == "own:small"

    server.replies = ["<b>OK</b>", Fails(401, f"Not {KEY}")]
    assert "“<b>OK</b>”" in page.submit(f"{PAGE}test/", {"model": "own"}).words
    assert "answered 401: Not [redacted]" in page.submit(f"{PAGE}test/", {"model": "own"}).words
    assert "another model" in page.submit(f"{PAGE}default/", {"default": "own:small", "fallback": "own:small"}).words
    page.submit(f"{PAGE}default/", {"default": "own:large", "fallback": "own:small"})

    record = f"{PAGE}{Connection.objects.get().pk}"
    assert KEY not in page.get(f"{record}/change/").content.decode()
    page.submit(f"{record}/change/", page.fill(f"{record}/change/", models="large"))
    assert admin.get("/connections/own")["prices"] == {"large": {"input": 2.5, "output": 10}}
    admin.save(naming("own:large"), name="user of it")
    admin.run(line(ASK))
    assert (keys_sent(server)[-1], server.requests[-1].json()["model"]) == (f"Bearer {KEY}", "large")

    assert all(name in page.get(f"{record}/delete/").words for name in ("user of it", "own:large", "own:small"))
    page.submit(f"{record}/delete/", page.fill(f"{record}/delete/", "form:has([name=post])"))
    assert admin.get("/models") == {"default": None, "fallback": None, "models": []}
    entries = list(AuditEntry.objects.filter(who="ada").values())
    assert {
        ("connection", "added"),
        ("connection", "changed"),
        ("connection", "deleted"),
        ("default model", "changed"),
    } <= {(each["kind"], each["action"]) for each in entries}
    assert KEY not in str(entries)
