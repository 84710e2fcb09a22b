import re
import signal
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.support.link import RAW, jammed
from tests.support.processes import Service

# The test machine has neither loudspeaker nor voice, so this notes what would be heard.
LISTEN = """
window.heard = { beeps: 0, words: [] };
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) { heard.beeps++; start.call(this, when); };
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
speechSynthesis.getVoices = () => [{ lang: "en-GB", localService: true }];
speechSynthesis.speak = ({ text }) => heard.words.push(text);
"""
# Playwright's own scripts count as a user's gesture.
UNTOUCHED = """
let isTouched = false;
addEventListener("click", () => (isTouched = true), true);
Object.defineProperty(navigator.userActivation, "hasBeenActive", { get: () => isTouched });
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One of its own, since these tests stop it."""
    with Service(tmp_path_factory.mktemp("alarm")) as running:
        yield running


@pytest.fixture
def links(service):
    links = service.client.links
    for link in list(links.list()):
        links.delete(link.name)
    return links


def fly(links, name, snr_db, start_s=0, stale_after_s=3600):
    links.register(name, radio="generic", lock_loss_snr_db=3, stale_after_s=stale_after_s)
    links.post(name, [{"time_s": start_s + second, "snr_db": snr_db} for second in range(20)])


def open_live(page, address="/#/live"):
    page.add_init_script(LISTEN + UNTOUCHED)
    page.goto(address)
    page.reload()
    alarm = page.get_by_role("region", name="Alarm")
    expect(alarm).to_contain_text("Sound is off")
    alarm.get_by_role("button", name="Turn sound on").click()
    expect(alarm).to_contain_text("Sound and speech are on")
    return alarm.get_by_role("alert")


def hears(page, words):
    """Waits for the next announcement that has these words, and returns all of it."""
    while words not in (text := page.evaluate("heard.words.shift()") or ""):
        page.wait_for_timeout(50)
    return text


def test_any_of_many_links_sounds_until_it_is_acknowledged(page, links):
    for n in range(8):
        fly(links, f"uav-{n}", 30)
    links.register("grounded")
    alert = open_live(page, "/#/live/uav-0")
    expect(page.get_by_role("status")).to_have_text("Stable")
    expect(alert).to_be_hidden()

    before = page.evaluate("heard.beeps")
    fly(links, "uav-7", 4, 20)
    hears(page, "uav-7: losing lock")
    expect(alert).to_have_text("uav-7: losing lock")
    assert page.evaluate("heard.beeps") >= before + 4
    hears(page, "uav-7: losing lock")
    page.get_by_role("button", name="Acknowledge").press("Enter")
    expect(page.get_by_role("button", name="Test sound")).to_be_focused()

    fly(links, "uav-3", 30, 20, stale_after_s=0.5)
    assert "uav-7" not in hears(page, "uav-3: no current data")
    expect(alert).to_contain_text("uav-3: no current data")
    fly(links, "uav-7", 30, 40)
    hears(page, "uav-7: stable")


def test_a_receiver_names_the_interferer_and_hides_no_silence(page, links):
    links.register("sdr", stale_after_s=3600)
    open_live(page)
    links.post_block("sdr", jammed(seed=2), "run", 0, **RAW)
    hears(page, "sdr: unknown, hearing CW tone")
    card = page.get_by_role("region", name="sdr")
    expect(card).to_contain_text(re.compile("CW tone.*100% judged"))
    links.register("sdr", stale_after_s=0.1)
    expect(card).to_contain_text(re.compile("Stale.*No samples"))


def test_losing_the_service_is_loud_however_it_happens(page, service, links, provoked):
    fly(links, "uav", 30)
    alert, status = open_live(page), page.get_by_role("status")
    expect(status).to_have_text("Stable")

    def send(how):
        for process in (service.process, *service.children()):
            process.send_signal(how)

    hang = partial(send, signal.SIGSTOP), partial(send, signal.SIGCONT)
    for end, begin in (hang, (service.stop, service.start)):
        end()
        hears(page, "No contact with the service")
        expect(alert).to_contain_text("No contact with the service")
        expect(status).to_have_text("No contact")
        begin()
        hears(page, "The service is back")
        expect(status).to_have_text("Stable")
        expect(alert).to_be_hidden()

    page.request.delete("/session", headers={"X-Requested-With": "test"})
    hears(page, "No contact with the service")
    expect(alert.get_by_role("link")).to_have_text("Sign in again.")
    provoked.append("Failed to load")


def test_the_chart_draws_nothing_from_a_clock_that_was_left(page, links):
    fly(links, "uav", 58, 100)
    fly(links, "uav", 7, 120)
    open_live(page)
    top = page.locator(".chart text").get_by_text(re.compile("^[3-6]0$"))
    expect(top.first).to_be_visible()
    fly(links, "uav", 7, 90.5)
    fly(links, "uav", 7, 110.5)
    expect(page.get_by_role("status")).to_have_text("Risky")
    expect(top).to_have_count(0)
