from playwright.sync_api import expect

from tests.graphs import line, node
from tests.standins.docker import Docker


def test_an_approver_decides_in_the_admin_and_the_flow_finishes(site, tenant, person):
    with Docker() as docker:
        site.quick_json("connection", "add", "engine", docker.url, "--kind", "docker", "--tenant", tenant)
        site.quick_json("tool", "allow", "restart_container", "checkout", "--tenant", tenant)
        operator = site.member(f"olive.{tenant}", "operator", tenant=tenant)
        execution = operator.run(line(node("Tool", tool="restart_container", target="checkout", reason="It hangs")))

        page = person("april", "approver")
        page.goto("/admin/")
        page.locator("#content-main .model-approval th a").click()
        page.get_by_role("link", name="restart_container on checkout").click()
        expect(page.get_by_text('Stop and start the container "checkout"')).to_be_visible()
        assert not docker.restarted
        page.get_by_label("Comment").fill("Go ahead")
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("You approved")).to_be_visible()

        assert (operator.rested(execution)["status"], docker.restarted) == ("completed", ["checkout"])
        page.goto(f"/admin/approvals/approval/{execution['waiting'][0]['wait_id']}/change/")
        for fact in ("Go ahead", "succeeded"):
            expect(page.get_by_text(fact)).to_be_visible()
