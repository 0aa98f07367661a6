import sqlite3
from contextlib import closing
from threading import Event
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from playwright.sync_api import expect

from tests.browser.canvas import button, card, expect_node, expect_status, field, needs_canvas, watch
from tests.graphs import asks, graph, line, node, sets
from tests.services import eventually

pytestmark = needs_canvas

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_model_s_text_streams_into_its_node_and_markup_stays_text(person, site, monkeypatch):
    page, watching = person("olive", "operator"), Event()
    monkeypatch.setattr(site.model, "default", lambda asked: watching.wait(30) and f"{MARKUP} and so on")
    watch(page, page.api.start(line(node("LLM", prompt="About {{ topic }}", label=MARKUP)), {"topic": "bees"}))
    expect_node(page, "n1", "running")
    watching.set()
    expect(card(page, "n1").locator(".q-card-stream")).to_have_text(f"{MARKUP} and so on")
    expect_status(page, "Completed")
    card(page, "n1").click()
    panel = field(page, "Node")
    expect(field(panel, "Input")).to_contain_text('topic "bees"')
    expect(field(panel, "Output")).to_contain_text(MARKUP)
    expect(panel).to_contain_text("11 in, 7 out")
    expect(page.locator("main img")).to_have_count(0)


def test_a_large_output_is_fetched_when_its_step_is_opened(person):
    page = person("olive", "operator")
    flow = line(sets(log="{{ log + ['the newest entry'] }}"), output={})
    watch(page, page.api.run(flow, {"log": ["an old entry " * 400]}))
    with page.expect_request(lambda request: "limit=1" in request.url):
        card(page, "n1").click()
    expect(field(field(page, "Node"), "Output")).to_contain_text("the newest entry")


def test_an_attempt_whose_worker_was_lost_reads_interrupted(person, site, monkeypatch):
    page, lost = person("olive", "operator"), Event()
    monkeypatch.setattr(site.model, "default", lambda asked: lost.wait(30) and "Done.")
    execution = watch(page, page.api.start(line(node("LLM", prompt="Go"))))
    expect_node(page, "n1", "running")
    # This is how a crash leaves an execution: with a lapsed lease, whose owner will commit nothing more.
    with closing(sqlite3.connect(site.folder / "home" / "qadra.sqlite3", timeout=30)) as database, database:
        lapse = "UPDATE flow_heads SET owner = execution_id, due = 0 WHERE execution_id = ?"
        database.execute(lapse, [UUID(execution["id"]).hex])
    lost.set()
    expect_status(page, "Completed")
    card(page, "n1").click()
    field(page, "Node").get_by_role("button", name="Earlier").click()
    expect(field(page, "Node")).to_contain_text("StatusInterrupted")


def test_each_visit_and_the_state_at_each_step_are_shown_from_the_snapshot(person):
    page = person("olive", "operator")
    nodes = {"loop": node("Loop", items="[4, 2, 0]"), "share": sets(part="{{ 8 // item }}")}
    flow = page.api.save(graph("start>loop loop:body>share loop:done>end", **nodes))
    execution = page.api.run(flow)
    page.api.call("PATCH", f"/flows/{flow['id']}", {"flow_data": line()})
    watch(page, execution)
    expect_node(page, "share", "failed")
    card(page, "share").click()
    expect(field(page, "Node").get_by_role("alert")).to_contain_text("zero")
    button(page, "Earlier visit").click()
    expect(field(field(page, "Node"), "Input")).to_contain_text("item 2")
    expect(field(page, "Output")).to_contain_text("part 4")

    button(page, "Close the panel").click()
    field(page, "Timeline").fill("2")
    expect(field(page, "State after step 3")).to_contain_text("part 2")
    expect_node(page, "share", "completed")
    button(page, "Latest").click()
    expect_node(page, "share", "failed")


def test_the_page_catches_up_after_its_connection_drops(person):
    page, sockets = person("olive", "operator"), []

    def connect(socket):
        sockets.append(socket)
        if len(sockets) != 2:
            socket.connect_to_server()

    page.route_web_socket("**/ws/executions/**", connect)
    execution = watch(page, page.api.run(line(asks("name"), sets(done=True))))
    expect_node(page, "n1", "waiting_for_input")
    sockets[0].close()
    page.api.answer(execution, {"name": "Ann"})
    eventually(lambda: page.wait_for_timeout(10) or len(sockets) == 2)
    expect_node(page, "n2", "pending")
    sockets[1].close()

    expect_node(page, "end", "completed")
    expect_status(page, "Completed")
    expect(page.locator("output")).to_have_text("5 steps")
    assert parse_qs(urlsplit(sockets[2].url).query)["after"] == [str(execution["seq"])]


def test_a_child_s_question_shows_on_its_parent_which_opens_it_and_is_cancelled(person):
    page = person("olive", "operator")
    watch(page, page.api.run(line(node("SubFlow", flow=line(asks("name", prompt="Who?", role="finance"))))))
    expect(field(page, "Waiting for an answer")).to_contain_text("no member holds the role finance")
    card(page, "n1").click()
    page.get_by_role("link", name="Open the child").click()
    expect_node(page, "n1", "waiting_for_input")
    page.get_by_role("link", name="Open the parent").click()
    expect_node(page, "n1", "waiting")
    button(page, "Cancel").click()
    button(page, "Cancel the execution").click()
    expect_status(page, "Cancelled")
    expect_node(page, "n1", "cancelled")


def test_an_answer_takes_a_file_and_an_approver_decides_on_a_phone(person):
    olive, abe = person("olive", "admin"), person("abe", "approver", width=390, height=800)
    sign_off = node("Approval", message="Pay it?", details={"receipt": "{{ receipt.name }}"})
    flow_data = graph("start>ask>sign sign:approved>end", ask=asks({"name": "receipt", "type": "file"}), sign=sign_off)
    execution = watch(olive, olive.api.run(flow_data))
    field(olive, "Receipt").set_input_files({"name": "taxi.txt", "mimeType": "text/plain", "buffer": b"12.50"})
    button(olive, "Send answer").click()
    expect(field(olive, "Waiting for approval")).to_contain_text("Someone else must decide")

    watch(abe, execution)
    expect(field(abe, "Waiting for approval")).to_contain_text("taxi.txt")
    expect(abe.get_by_text("but not its data")).to_be_visible()
    assert abe.evaluate("document.documentElement.scrollWidth") == 390
    assert field(abe, "Timeline").bounding_box()["width"] > 300
    expect(abe.locator(".topbar-count")).to_have_text("1")
    abe.get_by_label("Comment").fill("Fine")
    button(abe, "Approve").click()
    expect(abe.locator(".topbar-count")).to_have_count(0)
    expect_status(olive, "Completed")
    assert olive.api.read(execution)["output"]["sign"]["comment"] == "Fine"
