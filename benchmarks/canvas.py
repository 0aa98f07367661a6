"""How the canvas bears a flow of 300 nodes and an execution of 10,000 steps: `python -m benchmarks.canvas`.

It drives headless Chromium against an embedded `qadra serve`. Build the canvas first.
"""

import os
import shutil
import tempfile
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from playwright.sync_api import Page, sync_playwright

from tests.graphs import graph, node, sets, when
from tests.installation import Installation

REPEATS = 5
MOVES = 120

# Times are taken in the page, from the start of its navigation, so they leave out Playwright's own round trips.
PROBE = """
window.probe = { frames: [], tasks: [], seen: {} };
new PerformanceObserver((list) => probe.tasks.push(...list.getEntries().map((task) => task.duration)))
  .observe({ type: "longtask" });
let last = performance.now();
requestAnimationFrame(function frame() {
  const now = performance.now();
  probe.frames.push(now - last);
  last = now;
  if (document.querySelector(".react-flow__edge")) probe.seen.graph ??= now;
  if (document.querySelector("output")?.textContent === "10,000 steps") probe.seen.steps ??= now;
  requestAnimationFrame(frame);
});
"""
SCRUB = """async (step) => {
  const slider = document.querySelector("[aria-label=Timeline]"), began = performance.now();
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(slider, step);
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  return performance.now() - began;
}"""


def wide_flow() -> dict[str, Any]:
    """300 nodes with no positions: ten branches of conditions that split and join."""
    paths, nodes = ["start>first last>end"], {}
    for branch in range(10):
        before = "first"
        for stage in range(10 if branch < 8 else 9):
            check, yes, join = (f"{name}_{branch}_{stage}" for name in ("check", "yes", "join"))
            nodes |= {check: when("true"), yes: sets(**{yes: "{{ qadra.now }}"})}
            paths.append(f"{before}>{check} {check}:true>{yes}>{join} {check}:false>{join}")
            before = join
        paths.append(f"{before}>last" if branch < 8 else f"{before}>pad_{branch}>last")
    flow_data = graph(" ".join(paths), **nodes)
    assert len(flow_data["nodes"]) == 300
    return flow_data


def long_flow() -> dict[str, Any]:
    """Exactly 10,000 steps: 999 rounds of ten, the Loop's last step, and nine around it."""
    body, after = ([f"{name}{n}" for n in range(count)] for name, count in (("body", 9), ("after", 7)))
    nodes = {name: sets(last="{{ index }}") for name in body} | {"loop": node("Loop", **{"while": "index < 999"})}
    return graph(f"start>loop loop:body>{'>'.join(body)} loop:done>{'>'.join(after)}>end", **nodes)


def seen(page: Page, what: str) -> float:
    return page.wait_for_function(f"() => probe.seen.{what}", timeout=300_000, polling=200).json_value()


def opening(page: Page, url: str, what: str) -> str:
    times, stalls, work = [], [], []
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    for _ in range(REPEATS):
        page.goto(url)
        times.append(seen(page, what))
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        work.append(1000 * metrics["TaskDuration"])
        stalls.append(page.evaluate("Math.max(0, ...probe.tasks)"))
    session.detach()
    cost = f"main thread CPU {median(work):.0f} ms; longest task {max(stalls):.0f} ms"
    return f"{median(times):.0f} ms (worst {max(times):.0f} ms); {cost}; load {os.getloadavg()[0]:.1f}"


def frames(page: Page) -> str:
    gaps = page.evaluate("probe.frames")
    return f"median frame {median(gaps):.0f} ms, 95th percentile {quantiles(gaps, n=20)[-1]:.0f} ms"


def dragging(page: Page) -> str:
    page.wait_for_timeout(1500)
    box = page.locator('.react-flow__node[data-id="first"]').bounding_box()
    assert box
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.evaluate("probe.frames = []")
    page.mouse.move(x + 240, y - 120, steps=MOVES)
    result = frames(page)
    page.mouse.up()
    page.get_by_text("Draft saved").wait_for()
    return f"{result}; {page.locator('.react-flow__node').count()} nodes in sight"


def measure(page: Page, api: Any) -> None:
    url = f"/flows/{api.save(wide_flow())['id']}/"
    print("Open 300 nodes that have no positions:", opening(page, url, "graph"))
    page.locator(".react-flow__node").first.click()
    page.get_by_label("Label", exact=True).fill("Placed")  # the draft is saved with its positions
    page.get_by_text("Draft saved").wait_for()
    print("Open 300 nodes that have positions:", opening(page, url, "graph"))
    print("Drag a node:", dragging(page))
    page.get_by_role("button", name="Fit to view").click()
    print("Drag a node, zoomed out:", dragging(page))

    url = f"/executions/{api.start(long_flow())['id']}/"
    page.goto(url)
    took = seen(page, "steps")
    longest = page.evaluate("Math.max(0, ...probe.tasks)")
    print(f"Watch 10,000 steps as they run, for {took / 1000:.0f} s: {frames(page)}; longest task {longest:.0f} ms")
    print("Open 10,000 finished steps:", opening(page, url, "steps"))
    moves = [page.evaluate(SCRUB, step) for step in range(9_999, 0, -500)]
    print(f"Move the timeline: {median(moves):.0f} ms (worst {max(moves):.0f} ms)")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as site, sync_playwright() as playwright:
        site.serve()
        password = site.json("user", "add", "olive", "--role", "operator")["password"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print(f"Chromium {browser.version}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        page = browser.new_page(base_url=site.url, viewport={"width": 1440, "height": 900})
        page.on("dialog", lambda dialog: dialog.accept())
        page.add_init_script(PROBE)
        page.goto("/login/")
        page.fill("[name=username]", "olive")
        page.fill("[name=password]", password)
        page.press("[name=password]", "Enter")
        page.wait_for_url("**/flows/")
        measure(page, site.member("olive", "operator"))


if __name__ == "__main__":
    main()
