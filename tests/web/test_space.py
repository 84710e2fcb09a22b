import re

from playwright.sync_api import expect


def test_the_bar_shows_the_space_left(page):
    page.goto("/#/live")
    expect(page.locator("#space")).to_have_text(re.compile(r"\d\s[MGT]B free"))
    page.route("**/v1/storage", lambda route: route.fulfill(json={"left_bytes": 0}))
    page.reload()
    expect(page.locator("#space")).to_have_text("Disk full")
