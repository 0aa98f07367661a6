"""A new user follows docs/tutorial.md on a fresh installation. `make pictures` also renews the page's pictures.

In its numbered steps the page puts a control in **bold**, a typed value in `code`, and what to look for in "quotes".
The reader must use every one of those and every picture, in the page's order, and may use no other. So a change to the
page, to this test or to a label in the product fails here until the three agree.

The pictures look best when the font Inter is installed.
"""

import io
import os
import re
from collections import deque

import pytest
from playwright.sync_api import expect

from tests import services
from tests.browser.canvas import configs, needs_canvas, routes
from tests.installation import ROOT, Installation

TUTORIAL = ROOT / "docs" / "tutorial.md"
TAKES_PICTURES = bool(os.environ.get("QADRA_TEST_PICTURES"))
WINDOW = {"width": 1280, "height": 640}
LARGEST_PICTURE = 120_000
TOP_BAR, BAR, PANEL = ".topbar", ".q-bar", ".q-panel:visible"

STEP = re.compile(r"^\d+\. .*(?:\n+ {3}.*)*", re.MULTILINE)
CUE = re.compile(r'\*\*.+?\*\*|`.+?`|".+?"|(?<=\]\()images/[^)]+')


class Script:
    """The cues in a page's numbered steps: its labels, typed values, quotations and pictures, as they are written."""

    def __init__(self, markdown):
        steps = [" ".join(step.split()) for step in STEP.findall(markdown)]
        self.cues = deque((cue, step) for step in steps for cue in CUE.findall(step))

    def follow(self, *cues):
        for cue in cues:
            assert self.cues, f"the test uses {cue} after the tutorial's last step"
            written, step = self.cues.popleft()
            assert written == cue, f"the tutorial says {written} where the test uses {cue}, in: {step}"

    def finish(self):
        assert not self.cues, "the test ends before {}, in: {}".format(*self.cues[0])


class Reader:
    """One browser window, in which each action is first checked against the script."""

    def __init__(self, page, script):
        self.page, self.script = page, script

    def click(self, label, *, within="body"):
        """Clicks a button or a link by its visible text, which may end in a count or a shortcut."""
        self.script.follow(f"**{label}**")
        self._control(label, within).click()

    def click_first(self, label):
        self.script.follow(f"**{label}**")
        self.page.get_by_role("link", name=label).first.click()

    def click_icon(self, tooltip):
        self.script.follow(f"**{tooltip}**")
        self.page.get_by_title(tooltip, exact=True).click()

    def click_node(self, label):
        self.script.follow(f"**{label}**")
        self._node(label).click()

    def add_node(self, node_type):
        self.click("Add a node")
        self.script.follow(f"**{node_type}**")
        self.page.get_by_role("listbox", name="Node types").get_by_text(node_type, exact=True).click()

    def close_form(self):
        self.page.locator(".react-flow__pane").click(position={"x": 400, "y": 20})

    def drag_edge(self, handle, label):
        self.script.follow(f"**{handle}**", f"**{label}**")
        dot = self.page.locator(".q-card-handle", has_text=handle).locator(".react-flow__handle")
        dot.drag_to(self._node(label), steps=5)

    def type(self, value, label, *, within="body"):
        self.script.follow(f"`{value}`", f"**{label}**")
        self._field(label, within).fill(value)

    def type_pair(self, key, value):
        self.script.follow(f"`{key}`", "**key**", f"`{value}`")
        self.page.get_by_placeholder("key", exact=True).fill(key)
        self._field("Output value 1").fill(value)

    def choose(self, option, label):
        self.script.follow(f"**{option}**", f"**{label}**")
        self._field(label).select_option(label=option)

    def tick(self, label):
        self.script.follow(f"**{label}**")
        self.page.get_by_role("checkbox", name=label).check()

    def sign_in(self, username, password):
        self.type(username, "Username")
        self.script.follow("**Password**")
        self._field("Password").fill(password)
        self.click("Sign in")

    def see(self, *texts, within="body"):
        for text in texts:
            self.script.follow(f'"{text}"')
            shown = re.compile(re.escape(text).replace(":", ":?"))  # the colon after a JSON key is drawn by CSS
            expect(self.page.locator(within)).to_contain_text(shown, use_inner_text=True)

    def picture(self, name, **clip):
        self.script.follow(path := f"images/tutorial-{name}.png")
        if TAKES_PICTURES:
            from PIL import Image

            self.page.mouse.move(0, 0)
            self.page.wait_for_timeout(1000)  # the canvas pans and zooms by script, which a screenshot does not await
            shot = self.page.screenshot(animations="disabled", clip={"x": 0, "y": 0, **WINDOW, **clip})
            Image.open(io.BytesIO(shot)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(
                TUTORIAL.parent / path, optimize=True
            )
        assert (TUTORIAL.parent / path).stat().st_size < LARGEST_PICTURE

    def _control(self, label, within):
        text = re.compile(rf"^\s*{re.escape(label)}( \d+| N)?\s*$")
        area = self.page.locator(within)
        return area.get_by_role("button").or_(area.get_by_role("link")).filter(has_text=text)

    def _field(self, label, within="body"):
        return self.page.locator(within).get_by_label(re.compile(rf"^{label}(:| \(optional\))?$"))

    def _node(self, label):
        return self.page.locator(".react-flow__node").filter(has=self.page.get_by_title(label, exact=True))


@pytest.fixture
def terminal(tmp_path):
    """What `make run` prints the first time. The server runs until the test ends."""
    with Installation.embedded(tmp_path) as installation:
        server = installation.spawn("serve", "--port", installation.port, "--demo", ready="Qadra is at")
        services.eventually(lambda: services.is_listening(installation.port))
        yield server.log.read_text()


@pytest.fixture
def script():
    return Script(TUTORIAL.read_text())


@pytest.fixture
def window(chromium, script):
    """Opens an address in a window with no cookies, and gives its reader."""
    pages, errors = [], []

    def open_at(address):
        pages.append(page := chromium.new_page(viewport=WINDOW, device_scale_factor=1.5 if TAKES_PICTURES else 1))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        return Reader(page, script)

    yield open_at
    for page in pages:
        page.close()
    assert not errors


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("1. Click **Keep**.", "says **Keep** where the test uses **Save**"),
        ("1. Type `7`, and\n   click **Save**.", "says `7` where the test uses **Save**"),
        ('1. Click **Save**.\n2. It says "Saved".', 'ends before "Saved"'),
        ("1. Click **Save**.\n\n   ![Saved](images/saved.png)", "ends before images/saved.png"),
        ("1. Save it.", "uses **Save** after the tutorial's last step"),
    ],
)
def test_a_page_that_differs_from_what_the_reader_does_is_refused(page, complaint):
    def follow(script):
        script.follow("**Save**")
        script.finish()

    with pytest.raises(AssertionError, match=re.escape(complaint)):
        follow(Script(page))


@needs_canvas
@pytest.mark.timeout(600)  # it loads some twenty pages, which is slow on a busy machine
def test_a_new_user_follows_the_tutorial(terminal, window, script):
    script.follow('"Qadra is at"')
    address = re.search(r"Qadra is at (\S+)", terminal)[1]
    admin = window(address)
    admin.sign_in("admin", re.search(r"password: (\S+)", terminal)[1])

    draw_the_flow(admin)
    run_it(admin)
    password = add_a_second_person(admin)
    sign_off(window(address), password)
    see_the_result(admin)
    put_it_on_a_schedule(admin)
    script.finish()


def draw_the_flow(admin):
    admin.click("Flows", within=TOP_BAR)
    admin.see("expense-review")
    admin.click("New flow")
    admin.type("Payments", "Name")
    admin.click("Create")

    admin.click_node("start")
    admin.click("Add a field")
    admin.type("amount", "Name")
    admin.choose("number", "Type")

    admin.add_node("Condition")
    admin.type("Small payment?", "Label")
    admin.type("amount <= 500", "Expression")
    admin.picture("condition")

    admin.add_node("End")
    admin.type("Pay", "Label")
    admin.click("Add a key")
    admin.type_pair("paid", "true")

    admin.click_node("Small payment?")
    admin.add_node("Approval")
    admin.type("Sign off", "Label")
    admin.type("Pay {{ amount }} euros?", "Message")
    admin.close_form()
    admin.drag_edge("approved", "Pay")

    admin.click_node("Sign off")
    admin.add_node("End")
    admin.type("Refuse", "Label")
    admin.click("Add a key")
    admin.type_pair("paid", "false")

    admin.close_form()
    admin.click_icon("Arrange the nodes")
    admin.see("Draft saved", "No problems", within=BAR)
    admin.click("Publish")
    admin.click("Publish", within="dialog")
    admin.see("Version 2", within=BAR)
    admin.picture("flow")

    saved = admin.page.request.get(admin.page.url.rstrip("/").replace("/flows/", "/api/flows/")).json()["flow_data"]
    labels = {node_id: config.get("label", node_id) for node_id, config in configs(saved).items()}
    assert {(labels[source], handle, labels[target]) for source, handle, target in routes(saved)} == {
        ("start", None, "Small payment?"),
        ("Small payment?", "true", "Pay"),
        ("Small payment?", "false", "Sign off"),
        ("Sign off", "approved", "Pay"),
        ("Sign off", "rejected", "Refuse"),
    }


def run_it(admin):
    admin.click("Run")
    admin.type("120", "Amount")
    admin.click("Run", within="dialog")
    admin.see("Completed", within=BAR)
    admin.see("paid: true", within=PANEL)

    admin.click("Open the flow")
    admin.click("Run")
    admin.type("1800", "Amount")
    admin.click("Run", within="dialog")
    admin.see("Paused", within=BAR)
    admin.see("Pay 1800 euros?", "Someone else must decide", within=PANEL)
    admin.picture("paused")


def add_a_second_person(admin):
    admin.click("Admin", within=TOP_BAR)
    admin.click("Members")
    admin.click("Add member")
    admin.type("maria", "Username")
    admin.choose("default", "Tenant")
    admin.see("Roles")
    admin.tick("approver")
    admin.click("Save")
    admin.see("The password of maria")
    password = admin.page.locator(".secret").inner_text()
    admin.click("Done")
    return password


def sign_off(maria, password):
    maria.sign_in("maria", password)
    maria.click("Inbox", within=TOP_BAR)
    first_card = "article:first-of-type"
    maria.see("Pay 1800 euros?", "Requested by admin", within=first_card)
    expect(maria.page.get_by_role("article").last).to_contain_text("expense-review")
    maria.type("Matches the invoice", "Comment", within=first_card)
    maria.picture("inbox", height=440)
    maria.click("Approve")
    maria.see("You approved")


def see_the_result(admin):
    admin.click("Executions", within=TOP_BAR)
    admin.click_first("Payments")
    admin.see("Completed", within=BAR)
    admin.see("paid: true", within=PANEL)
    admin.click_node("Sign off")
    admin.see("maria", "Matches the invoice", within=PANEL)
    admin.picture("result")


def put_it_on_a_schedule(admin):
    admin.click("Open the flow")
    admin.click_icon("More")
    admin.click("Triggers")
    admin.click("Add a schedule")
    admin.type("Subscription", "Name")
    admin.type("*/10 * * * * *", "Schedule")
    admin.type('{"amount": 40}', "Input")
    admin.click("Save")

    trigger = admin.page.get_by_role("article", name="Subscription")

    def has_fired():
        admin.page.wait_for_timeout(500)
        admin.page.reload()
        return "completed" in trigger.inner_text().lower()

    expect(trigger).to_be_visible()
    services.eventually(has_fired, 60, "the schedule to fire")
    admin.see("completed")
    admin.click("See the execution")
    admin.see("Completed", within=BAR)
    admin.see("amount: 40", within=PANEL)
    admin.page.go_back()

    admin.click("Edit")
    admin.type("0 9 1 * *", "Schedule")
    admin.click("Save")
    admin.see("At 09:00 on the first day of every month")
    admin.picture("schedule", height=560)
