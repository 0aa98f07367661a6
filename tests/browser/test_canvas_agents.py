import pytest
from playwright.sync_api import expect

from tests.browser.canvas import button, card, configs, edit, expect_status, field, needs_canvas, save, watch
from tests.graphs import line, node
from tests.standins.docker import Docker

pytestmark = needs_canvas

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def docker(site, tenant):
    with Docker() as engine:
        site.quick_json("connection", "add", "engine", engine.url, "--kind", "docker", "--tenant", tenant)
        for container in ("checkout", "console"):
            site.quick_json("tool", "allow", "restart_container", container, "--tenant", tenant)
        yield engine


def test_an_approver_reads_the_request_itself_and_why_it_is_asked(person, site, tenant):
    page = person("april", "approver")
    site.quick_json("connection", "add", "bank", site.model.url, "--approve-writes", "--tenant", tenant)
    request = {"method": "POST", "url": "/pay", "body": f"{MARKUP}\u202e", "body_format": "text"}
    flow = line(node("Tool", tool="bank__request", arguments=request, reason="It is due."))
    watch(page, site.member(f"olive.{tenant}", "operator", tenant=tenant).run(flow))
    expect(field(page, "Waiting for approval").locator("dd:not(:first-of-type)")).to_have_text(
        [f"POST {site.model.url}/pay", f"{MARKUP}\\u202e", "It is due.", "The tool's rule is `always`."]
    )


def test_an_agent_s_calls_show_in_its_node_where_each_of_its_approvals_is_decided(person, site, tenant, docker):
    page = person("april", "approver", "operator")
    restarts = [("restart_container", {"target": name}) for name in ("checkout", "console")]
    site.model.replies += [restarts, f"{MARKUP} is back."]
    flow = line(node("Agent", prompt="Mend the shop.", tools=["restart_container"]))
    watch(page, site.member(f"olive.{tenant}", "operator", tenant=tenant).run(flow))
    expect(card(page, "n1")).to_contain_text("Needs 2 answers")
    expect(card(page, "n1").get_by_role("listitem")).to_contain_text(["Turn 1", "checkout", "console"])

    card(page, "n1").click()
    panel = field(page, "Node")
    approvals, calls = field(panel, "Waiting for approval"), field(panel, "Calls").locator(".q-call")
    button(approvals.filter(has_text="console"), "Approve").click()
    expect(approvals).to_have_count(1)
    approvals.get_by_label("Comment").fill(MARKUP)
    button(approvals, "Reject").click()
    expect_status(page, "Completed")
    assert docker.restarted == ["console"]

    expect(calls).to_have_count(5)
    expect(calls.filter(has_text=f"Approved by {page.username}")).to_contain_text("console")
    for words in (f"Rejected by {page.username}", "Turn 2"):
        calls.filter(has_text=words).locator("summary").click()
        expect(calls.filter(has_text=words)).to_contain_text(MARKUP)
    expect(calls.last).to_contain_text("11 in, 7 out")
    expect(panel).to_contain_text("22 in, 14 out")
    expect(page.locator("main img")).to_have_count(0)
    expect(page.locator("output")).to_have_text("3 steps")


def test_an_agent_s_tools_are_picked_from_a_list(person):
    page = person("olive", "operator")
    page.api.save(line(), name="Refund: large")
    flow = edit(page, line(node("Agent", prompt="Help.", agent="data", tools=["gone"])))
    card(page, "n1").click()
    field(page, "Agent").select_option(label="Not set")
    expect(field(page, "Node")).to_contain_text("No tool or flow that you may use")
    button(page, "Remove gone").click()
    for label in ("sql_query", "restart_container (needs approval)", "Refund: large", "ask_person"):
        field(page, "Tools").select_option(label=label)
    field(page, "Target of sql_query").select_option("demo")

    tools = ["sql_query:demo", "restart_container", "run_flow:Refund: large", "ask_person"]
    assert configs(save(page, flow))["n1"] == {"prompt": "Help.", "tools": tools}
