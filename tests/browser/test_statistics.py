import re

from playwright.sync_api import expect

from tests.browser.canvas import edit, needs_canvas
from tests.graphs import line, sets


@needs_canvas
def test_a_bar_of_a_flow_s_chart_leads_to_its_executions(person):
    page = person("olive", "operator", width=390, timezone_id="Pacific/Kiritimati")
    flow = page.api.save(line(sets(x="{{ 1 // n }}")), title="Try {{ n }}")
    for n in (0, 1):
        page.api.run(flow, {"n": n})
    edit(page, flow)
    page.get_by_role("link", name="Statistics of this flow").click()
    expect(page.get_by_role("main")).to_contain_text("by day in Pacific/Kiritimati")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("link", name="24 hours").click()
    page.locator("svg a[data-series=failed]").click()
    expect(page.locator(".q-period")).to_have_text(re.compile(r", \d\d:00 to .*, \d\d:00$"))
    expect(page.get_by_role("main")).to_contain_text("Try 0")
    expect(page.get_by_role("main")).not_to_contain_text("Try 1")
