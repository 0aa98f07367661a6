import re

import pytest
from playwright.sync_api import expect

from tests.approvals.test_nodes import path_of, sign_off
from tests.browser.canvas import add, button, configs, edit, field, needs_canvas, save
from tests.browser.network import slow_link
from tests.graphs import line, node
from tests.standins.docker import Docker

APPROVALS = "/admin/approvals/approval/"


@pytest.fixture
def docker(site, tenant):
    with Docker() as docker:
        site.quick_json("connection", "add", "engine", docker.url, "--kind", "docker", "--tenant", tenant)
        site.quick_json("tool", "allow", "restart_container", "checkout", "--tenant", tenant)
        yield docker


def restart(member):
    return member.run(member.save(line(node("Tool", tool="restart_container", target="checkout")), name="Night watch"))


def test_approving_for_someone_who_has_left_says_that_nothing_ran(site, tenant, person, docker):
    execution = restart(site.member(f"olive.{tenant}", "operator", tenant=tenant))
    page = person("ada", "admin")
    site.quick_json("user", "remove", f"olive.{tenant}", "--tenant", tenant)
    slow_link(page)
    page.goto(f"{APPROVALS}{execution['waiting'][0]['wait_id']}/change/")
    expect(page.get_by_text("Nothing will run even if this is approved")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    outcome = f"but nothing ran, since it would run as olive.{tenant}, who is no longer a member"
    expect(page.locator(".messagelist li:not(.success)")).to_contain_text(outcome)
    assert (page.api.rested(execution)["status"], docker.restarted) == ("failed", [])
    page.get_by_role("link", name="Approved", exact=True).click()
    expect(page.locator("#result_list .badge.danger")).to_have_text("Not run")


def test_the_admin_finds_a_used_approval_and_shows_each_decision(site, tenant, person, docker):
    page, sue = person("april", "approver"), site.member(f"sue.{tenant}", "approver", tenant=tenant)
    site.quick_json("tool", "set", "restart_container", "--approvals", "2", "--tenant", tenant)
    execution = restart(olive := site.member(f"olive.{tenant}", "operator", tenant=tenant))
    sue.post(f"{path_of(execution)}/approve", {"comment": "It is <b>stuck</b>"})
    page.api.post(f"{path_of(execution)}/approve")
    olive.rested(execution)
    olive.run(sign_off(), {"sum": 1})
    slow_link(page)
    found = page.locator("#result_list tbody tr")
    row = re.compile(r"restart_container on checkout\s*Night watch\s*Succeeded")

    page.goto(APPROVALS)
    page.get_by_role("link", name="Approved", exact=True).click()
    expect(found).to_have_text([row])

    page.goto(APPROVALS)
    page.locator("#searchbar").fill("checkout")
    page.keyboard.press("Enter")
    expect(found).to_have_text([row])

    found.get_by_role("link").click()
    decisions = [re.compile("Approved by sue.*It is <b>stuck</b>"), re.compile("Approved by april")]
    expect(page.locator(".decisions li")).to_have_text(decisions)


@needs_canvas
def test_an_approval_node_takes_names_as_typed(person):
    page = person("olive", "operator")
    flow = edit(page, line())
    add(page, "Approval")
    for number, name in enumerate(["007", "{{ manager }}", ""], 1):
        button(page, "Add to Assignees").click()
        field(page, f"Assignees {number}").fill(name)
    button(page, "Add to Not by").click()
    saved = configs(save(page, flow))["approval"]
    assert (saved["assignees"], {"approvals", "not_by"} & set(saved)) == (["007", "{{ manager }}"], set())
