"""The dashboard in a real browser, against a real service. All data is simulated."""

import csv
import re
import time

import numpy as np
from playwright.sync_api import expect

from ml.simulate import lidar
from ml.simulate.link import Plan, clean_samples, interferer_samples, simulate_rows
from tests.support.link import QUICK_CNN
from tests.support.processes import KEY, Service

HOSTILE = "=1+2<img src=x onerror=alert(1)><b>bold&amp;"


def visit(page, tab):
    page.get_by_role("navigation").get_by_role("link", name=tab).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(tab)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def click_link(page, label):
    page.get_by_role("main").get_by_role("link", name=label, exact=True).first.click()


def readout(where, name):
    return where.locator(f".readouts dt:text-is('{name}') + dd")


def as_file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def expect_pictures(page, count):
    expect(page.locator("main img")).to_have_count(count)
    page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth)")


def expect_text_stays_text(page):
    expect(page.get_by_role("main")).to_contain_text(HOSTILE)
    assert page.locator("b, img[src=x]").count() == 0


def train(page, name):
    page.get_by_label("Model name").fill(name)
    press(page, "Start training")
    expect(page.get_by_text("is ready")).to_be_visible()


def test_from_upload_through_training_and_assessment_to_promotion(page, service, campaign_zip):
    visit(page, "Datasets")
    page.get_by_label("Choose a dataset").set_input_files(campaign_zip)
    page.get_by_label("Name").fill(HOSTILE)
    press(page, "Check")
    expect(page.get_by_text("Nothing has been stored yet")).to_be_visible()
    assert not list(service.client.datasets.list(name=HOSTILE))
    press(page, "Import")
    expect(page.get_by_role("img", name="against frequency offset")).to_be_visible()
    expect_text_stays_text(page)
    assert page.title() == f"{HOSTILE} · emigauge"
    with page.context.expect_page() as opened:
        click_link(page, "Printable report")
    expect(opened.value.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect_pictures(opened.value, 1)
    opened.value.close()

    click_link(page, "Train a model")
    expect(page.get_by_label("Dataset").locator(":checked")).to_contain_text(HOSTILE)
    train(page, "web-bench")
    expect_text_stays_text(page)
    click_link(page, "web-bench@1")
    scored = service.client.models.version("web-bench@1").metrics
    cells = page.locator(".confusion td")
    expect(cells).to_have_text([str(n) for n in np.ravel(scored["confusion"]["counts"])])
    expect_text_stays_text(page)

    click_link(page, "Assess with it")
    row = next(r for r in simulate_rows(Plan(runs=3, seed=9)) if r.margin_db == 1)
    page.get_by_label("Sample rate").fill("20")
    page.get_by_text("Telemetry", exact=True).click()
    for name, value in row.telemetry._asdict().items():
        page.locator(f"[name={name}]").fill("" if value is None else str(value))
    capture = as_file(f"{HOSTILE}.cf32", row.samples.astype(np.complex64).tobytes())
    page.get_by_label("Choose a capture").set_input_files(capture)
    press(page, "Assess")
    expect(page.get_by_role("img", name="90% interval")).to_be_visible()
    (stored,) = service.client.predictions.list(model="web-bench")
    expect(readout(page, "Margin to lock loss")).to_have_text(f"{stored.margin_db:.1f} dB")
    expect(readout(page, "Threat")).to_have_text(stored.threat.replace("_", " ").capitalize())
    expect_pictures(page, 3)
    expect_text_stays_text(page)

    visit(page, "History")
    page.get_by_label("Model").select_option("web-bench")
    expect(page.locator("[download][href*='model=web-bench']")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(1)
    with page.expect_download() as export:
        click_link(page, "Export CSV")
    exported = csv.DictReader(export.value.path().read_text("utf-8-sig").splitlines())
    assert [line["id"] for line in exported] == [stored.id]
    page.locator("tbody a").click()
    expect_text_stays_text(page)

    visit(page, "Models")
    click_link(page, "web-bench")
    click_link(page, "Train a new version")
    expect(page.get_by_label("Architecture")).to_have_value("fusion")
    train(page, "web-bench")
    click_link(page, "compare and promote it")
    press(page, "Compare")
    expect(page.get_by_role("columnheader", name="web-bench@2")).to_be_visible()
    expect_text_stays_text(page)
    page.get_by_label("Against").select_option("")
    expect(page.get_by_role("columnheader", name="web-bench@2")).to_have_count(0)
    press(page, "Promote")
    expect(page.get_by_role("row", name="Promoted 1 → 2")).to_be_visible()
    assert service.client.models.get("web-bench").aliases == {"production": 2}
    page.once("dialog", lambda question: question.accept())
    press(page, "Roll back")
    expect(page.get_by_role("row", name="Rolled back 2 → 1")).to_be_visible()
    assert service.client.models.get("web-bench").aliases == {"production": 1}


def test_training_shows_its_loss_and_can_be_cancelled(page, service, campaign_zip):
    dataset_id = service.client.datasets.create(campaign_zip, name="web-endless").dataset_id
    settings = QUICK_CNN["settings"] | {"epochs": 500}
    wanted = {**QUICK_CNN, "dataset_id": dataset_id, "settings": settings}
    job = service.http.post("/v1/models/web-endless/versions", json=wanted).json()
    page.goto(f"/#/training/{job['id']}")
    expect(page.get_by_role("img", name="Loss in each epoch").locator(".line")).to_have_count(2)
    press(page, "Cancel training")
    expect(page.get_by_text("Nothing of its work was kept")).to_be_visible()
    assert service.client.jobs.get(job["id"]).state == "cancelled"


def test_a_live_link_warns_and_never_passes_for_fresh(page, service):
    def configure(stale_after_s):
        settings = {"radio": "generic", "lock_loss_snr_db": 3, "stale_after_s": stale_after_s}
        service.http.put("/v1/links/web-live", json=settings).raise_for_status()

    def report(seconds, snr_db):
        samples = [{"time_s": start_s + second, "snr_db": snr_db} for second in seconds]
        service.http.post("/v1/links/web-live/samples", json=samples).raise_for_status()

    start_s = time.time() - 60
    configure(3600)
    visit(page, "Live")
    card = page.get_by_role("region", name="web-live")
    card.scroll_into_view_if_needed()
    expect(card.get_by_role("status")).to_have_text("Stale")
    report(range(30), 30)
    expect(card.get_by_role("status")).to_have_text("Stable")
    expect(readout(card, "Fade margin")).to_have_text("27.0 dB")
    report(range(30, 50), 4)
    expect(card.get_by_role("status")).to_have_text("Losing lock")
    card.scroll_into_view_if_needed()  # it has moved up among the others, and is drawn only in view
    expect(card.locator(".span[data-tone=losing_lock]")).to_be_visible()
    click_link(page, "web-live")
    expect(page.get_by_role("row", name="Losing lock").first).to_be_visible()

    configure(1)
    report([50], 4)
    expect(card.get_by_role("status")).to_have_text("Stale")
    expect(card.locator(".readouts")).to_have_count(0)


def test_a_flight_s_timeline_zooms_by_keyboard_and_mouse(page, flight_log):
    visit(page, "Flights")
    log = as_file(f"{HOSTILE}.tlog", flight_log.read_bytes())
    page.get_by_label("Choose a flight log").set_input_files(log)
    press(page, "Review")
    expect(readout(page, "Worst threat")).to_have_text("Lost")
    expect_text_stays_text(page)

    margin, noise = (
        page.get_by_role("img", name=name) for name in ("Fade margin over", "Level over")
    )
    first_tick = noise.locator("text").first
    start = first_tick.text_content()
    margin.press("+")
    expect(first_tick).not_to_have_text(start)
    for _ in range(2):
        margin.press("ArrowLeft")
    expect(first_tick).to_have_text(start)
    margin.drag_to(margin, source_position={"x": 500, "y": 80}, target_position={"x": 200, "y": 80})
    expect(first_tick).not_to_have_text(start)
    press(page, "Show all")
    expect(first_tick).to_have_text(start)
    page.get_by_role("button", name="Zoom to").first.click()
    expect(first_tick).not_to_have_text(start)

    page.get_by_role("img", name="The track").click(position={"x": 150, "y": 150})
    expect(page.locator(".map figcaption")).to_contain_text("m up")
    expect(page.locator(".map .here")).to_be_visible()
    page.get_by_label("Site").fill(HOSTILE[:60])
    press(page, "Save")
    expect(page.locator(".heading")).to_contain_text(f"{HOSTILE[:60]} · Flown on")
    page.get_by_label("Radio").select_option("mlrs")
    press(page, "Review again")
    expect(page.locator(".notes")).to_contain_text("contradicts")


def test_a_recording_is_scanned(page):
    samples = clean_samples(200_000)
    samples[80_000:120_000] += interferer_samples("cw", 40_000, 3.0, offset_hz=1e6)
    visit(page, "Survey")
    recording = as_file("web.cf32", samples.astype(np.complex64).tobytes())
    page.get_by_label("Choose a recording").set_input_files(recording)
    page.get_by_label("Sample rate").fill("20")
    press(page, "Store and scan")
    expect(page.get_by_role("row", name="CW tone")).to_have_count(1)
    expect(page.get_by_role("img", name="The spectrogram").locator(".box")).to_have_count(1)

    page.get_by_label("Centre (MHz)").fill("868")
    press(page, "Survey")
    spectrogram = page.get_by_role("img", name="The spectrogram")
    expect(spectrogram.locator(".outline")).to_have_count(2)
    expect(page.get_by_role("row", name="Usable").first).to_contain_text("MHz")
    page.get_by_role("button", name="Zoom in").first.click()
    expect(spectrogram.locator("image")).to_have_count(2)


def test_a_lidar_model_is_mapped_and_asked(page, service, tmp_path):
    lidar.write_campaign(table := tmp_path / "lidar.csv", 2000)
    dataset_id = service.client.datasets.create(table, "lidar").dataset_id
    settings = {"networks": 1, "steps": 300, "score_unseen_exposures": False}
    service.client.models.train("web-lidar", dataset_id, architecture="smooth", settings=settings)
    page.goto("/#/models/web-lidar/1")
    click_link(page, "Susceptibility map")
    cells = service.http.get("/v1/lidar/susceptibility?model=web-lidar@1").json()["cells"]
    drawn = page.get_by_role("img", name="The effect by frequency").locator(".cell")
    expect(drawn).to_have_count(len(cells))
    tones = drawn.evaluate_all("cells => cells.map((cell) => cell.dataset.tone)")
    assert tones == [cell["effect"].replace("unknown", "untested") for cell in cells]
    expect(page.get_by_role("img", name="The highest safe field")).to_be_visible()

    record = {"frequency_ghz": 5.8, "field_v_per_m": 40, "distance_m": 40, "angle_deg": 0}
    for name, value in record.items():
        page.locator(f"[name={name}]").last.fill(str(value))
    press(page, "Predict")
    expect(page.get_by_text("Outside the tested range in Frequency (GHz)")).to_be_visible()
    expect(readout(page, "Model")).to_have_text("web-lidar@1")
    page.get_by_label("Model").select_option("web-lidar")
    expect(readout(page, "Model")).to_have_count(0)
    (stored,) = service.client.predictions.list(model="web-lidar")
    page.goto(f"/#/history/{stored.id}")
    expect(page.get_by_role("row", name="Outside")).to_contain_text("5.8")

    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [8, 47]}}
    route = {"type": "FeatureCollection", "features": [point | {"properties": record}]}
    stored = service.http.post("/v1/lidar/routes?model=web-lidar", json=route).json()
    page.goto(f"/#/history/{stored['id']}")
    expect(page.get_by_text("Worst effect")).to_be_visible()
    expect(page.get_by_role("row", name="Outside")).to_contain_text("5.8")


def test_a_table_model_is_asked_in_its_own_words(page, service):
    values = np.random.default_rng(0).uniform(0, 10, (90, 2))
    lines = [f"{a:.3f},{b:.3f},{'severe' if a > 5 else 'fine'}" for a, b in values]
    table = "\n".join([f"{HOSTILE},elements,outcome", *lines]).encode()
    dataset_id = service.client.datasets.create(table, "table", label_column="outcome").dataset_id
    service.client.models.train("web-table", dataset_id)
    page.goto("/#/models/web-table/1")
    page.get_by_label(HOSTILE).fill("9")
    page.get_by_label("elements").fill("40")
    press(page, "Predict")
    expect(page.get_by_role("row", name="Outside in elements")).to_be_visible()
    expect(page.get_by_text("not flagged")).to_have_count(0)
    expect_text_stays_text(page)


def test_a_campaign_without_generator_settings_says_what_it_lacks(page, service):
    dataset_id = service.client.datasets.create(b"type,margin,snr\ncw,3,5").dataset_id
    page.goto(f"/#/datasets/{dataset_id}")
    expect(page.get_by_text("The figure needs rows")).to_be_visible()
    assert "The figure needs rows" in service.http.get(f"/v1/datasets/{dataset_id}/report").text


def test_a_dry_run_offers_the_bad_rows_that_it_cannot_list(page):
    visit(page, "Datasets")
    table = b"type,margin,snr\n" + b"cw,3,5\ncw,three,5\n" * 1200
    page.get_by_label("Choose a dataset").set_input_files(as_file("bad.csv", table))
    press(page, "Check")
    expect(readout(page, "Bad rows")).to_have_text("1,000 or more")
    with page.expect_download() as listed:
        click_link(page, "bad-rows.csv")
    assert len(listed.value.path().read_bytes().splitlines()) == 1 + 1200


def test_a_page_that_was_asked_for_follows_the_sign_in(visitor, provoked):
    visitor.goto("/#/history")
    visitor.get_by_label("API key").fill("wrong")
    press(visitor, "Sign in")
    expect(visitor.get_by_role("alert")).to_contain_text("wrong")
    provoked.append("401.*/sign-in")
    visitor.get_by_label("API key").fill(KEY)
    press(visitor, "Sign in")
    expect(visitor.get_by_role("heading", level=1)).to_have_text("History")


def test_the_printed_link_signs_in_once_beside_another_service(page, browser, tmp_path):
    page.wait_for_load_state("networkidle")
    with Service(tmp_path) as other, browser.new_context() as context:
        context.add_cookies(page.context.cookies())
        (link,) = re.findall(r"http\S+/sign-in#\S+", other.log.read_text())
        tab = context.new_page()
        tab.set_viewport_size({"width": 768, "height": 1024})
        tab.goto(link)
        expect(tab.get_by_role("heading", level=1)).to_have_text("Assess")
        for name in ("Live", "Flights", "Survey", "Datasets", "Models", "LiDAR", "History"):
            visit(tab, name)
            expect(tab.locator(".empty")).to_contain_text("yet")
            assert tab.evaluate("() => document.documentElement.scrollWidth") == 768

        press(tab, "Sign out")
        tab.wait_for_url("**/sign-in")
        tab.goto(link)
        expect(tab.get_by_role("alert")).to_contain_text("has been used")
        tab.goto(page.url)
        expect(tab.get_by_role("heading", level=1)).to_have_text("Assess")
