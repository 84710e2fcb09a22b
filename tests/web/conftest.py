import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import launch
from tests.support.processes import KEY

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, Playwright's event loop holds the main thread."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def provoked():
    """Patterns of the complaints that a test provokes. They may come until the page has closed."""
    return []


@pytest.fixture
def visitor(browser, service, provoked):
    """A page that has not signed in. A console error or an outside request fails the test."""
    faults = []

    def on_console(message):
        if message.type in ("error", "warning"):
            faults.append(f"{message.text} {message.location['url']}")

    def on_request(request):
        if not request.url.startswith((f"{service.url}/", "data:")):
            faults.append(f"outside request: {request.url}")

    with browser.new_context(base_url=service.url) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", on_console)
        context.on("request", on_request)
        context.on("weberror", lambda crash: faults.append(crash.error.stack))
        yield context.new_page()
    assert [fault for fault in faults if not any(re.search(one, fault) for one in provoked)] == []


@pytest.fixture
def page(visitor):
    visitor.goto("/")
    visitor.get_by_label("API key").fill(KEY)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("heading", level=1)).to_have_text("Assess")
    return visitor


@pytest.fixture(scope="session")
def flight_log(tmp_path_factory):
    """A simulated flight with a jammer that grows until the link is lost."""
    from ml.simulate.flight import simulate_flight, write_tlog

    path = tmp_path_factory.mktemp("flight") / "jammed.tlog"
    write_tlog(path, simulate_flight("ramp", seed=3, onset_s=20))
    return path
