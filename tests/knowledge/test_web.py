import pytest

from knowledge import research
from tests.graphs import line, node
from tests.knowledge.uploads import pdf
from tests.standins.base import Reply
from tests.standins.search import KEY, Exa, SearXNG


def look_up(api, query="robots", limit=3):
    return api.run(line(node("Research", query="{{ query }}", limit=limit)), {"query": query})


@pytest.fixture
def exa(settings, monkeypatch):
    monkeypatch.setattr(research, "RETRY_SECONDS", (0, 0))
    with Exa() as running:
        settings.EXA_API_KEY, settings.EXA_BASE_URL = KEY, running.url
        yield running


@pytest.fixture
def searxng(settings):
    with SearXNG() as running:
        settings.SEARXNG_URL = running.url
        yield running


def test_with_no_search_configured_the_flow_is_valid_and_the_node_says_what_to_set(operator):
    assert "set EXA_API_KEY, or SEARXNG_URL" in look_up(operator)["error"]


def test_exa_is_asked_for_text_and_tried_again_only_when_that_can_help(operator, exa):
    exa.refusals += [429, 503]
    assert look_up(operator)["state"]["n1"] == [
        {"title": "First", "url": "https://example.com/1", "text": "All about robots"},
        {"title": "", "url": "https://example.com/2", "text": ""},
    ]
    exa.refusals.append(402)
    assert "out of credit" in look_up(operator)["error"]
    assert len(exa.requests) == 4


def test_searxng_is_paged_and_given_no_commands(operator, searxng):
    searxng.failed = [["bing", "timeout"]]
    done = look_up(operator, "!!g robots :fr <3 a:b")
    assert [result["text"] for result in done["state"]["n1"]] == ["Text 1", "Text 2", "Text 3"]
    assert searxng.requests[0].query["q"] == ["g robots fr 3 a:b"]
    assert "bing: timeout" in str(operator.events(done, "node_completed"))
    searxng.pages = 0
    assert "nothing was found, and these engines of SearXNG failed" in look_up(operator)["error"]
    searxng.formats = ["html"]
    assert "add json to search.formats" in look_up(operator)["error"]


def test_read_document_reads_a_url_by_its_type_and_keeps_to_the_allowed_addresses(operator, service, settings):
    html = Reply(
        "<title>Café</title><p>Open</p>".encode("cp1252"), headers={"Content-Type": "text/html; charset=cp1252"}
    )
    service.replies = {"/a.php": [html], "/b.pdf": [Reply(pdf("Hello"))], "/c": [Reply(status=404)]}
    flow = operator.save(line(node("ReadDocument", url="{{ url }}")))

    def read(path):
        done = operator.run(flow, {"url": service.url + path})
        return done["error"] or done["state"]["n1"]

    assert read("/a.php") == {"title": "Café", "text": "Open"}
    assert read("/b.pdf") == {"title": "b.pdf", "text": "Hello"}
    assert "HTTP 404" in read("/c")
    settings.QADRA_HTTP_ALLOW = []
    assert "QADRA_HTTP_ALLOW" in read("/b.pdf")
