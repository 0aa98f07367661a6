from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.browser.canvas import field, needs_canvas, watch
from tests.graphs import line

ZONE = "Asia/Tokyo"


def written(at, zone):
    at = datetime.fromisoformat(at).astimezone(ZoneInfo(zone))
    return f"{at.day} {at:%b %Y, %H:%M}"


@needs_canvas
def test_the_canvas_and_the_admin_show_times_in_the_viewer_s_zone_or_in_utc_without_scripts(person):
    page = person("olive", "operator", timezone_id=ZONE)
    flow = page.api.save(line())
    done = watch(page, page.api.run(flow))
    expect(field(page, "Execution")).to_contain_text(written(done["created_at"], ZONE))

    plain = person("paul", "operator", timezone_id=ZONE, java_script_enabled=False)
    local, utc = written(flow["updated_at"], ZONE), f"{written(flow['updated_at'], 'UTC')} UTC"
    for path in ("/admin/flows/flow/?o=5", f"/admin/flows/flow/{flow['id']}/change/"):
        for viewer, text in ((page, local), (plain, utc)):
            viewer.goto(path)
            expect(viewer.locator(".field-updated_at time")).to_have_text(text)
    expect(page.locator(".account-menu")).to_contain_text(f"Times are in {ZONE}")

    page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", plain.inner_html(".field-updated_at"))
    expect(page.locator("time")).to_have_text([local, local])
