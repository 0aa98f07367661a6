"""Real Chromium against one real `qadra serve`. Each test has a tenant of its own there."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import services
from tests.installation import Installation
from tests.standins.model import ModelServer

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def chromium():
    # Playwright keeps an event loop on this thread, where Django refuses queries. So it ends with this package.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=services.program("chromium"))


@pytest.fixture(scope="package")
def site(chromium, tmp_path_factory):
    """Its `model` is the stand-in that it calls."""
    with ModelServer() as model, Installation.embedded(tmp_path_factory.mktemp("site"), **model.env) as installation:
        installation.model = model
        installation.serve()
        yield installation


@pytest.fixture
def tenant():
    return f"t{uuid4().hex[:8]}"


@pytest.fixture
def person(chromium, site, tenant):
    """Signs a new member in, and gives their page. Its `api` is their client, and its `username` their name."""
    contexts, errors = [], []

    def sign_in(name, *roles, width=1400, height=900, **options):
        username = f"{name}.{tenant}"
        password = site.quick_json("user", "add", username, "--tenant", tenant, "--role", *roles)["password"]
        contexts.append(chromium.new_context(base_url=site.url, viewport={"width": width, "height": height}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.goto("/login/?next=/health/live")
        page.locator("[name=username]").fill(username)
        page.locator("[name=password]").fill(password)
        page.locator("[name=password]").press("Enter")
        page.wait_for_url("**/health/live")
        page.api, page.username = site.member(username, *roles, tenant=tenant), username
        page.password = password
        return page

    site.model.replies.clear()
    yield sign_in
    for context in contexts:
        context.close()
    assert not errors
