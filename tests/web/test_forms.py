"""A page shows only what its form's values led to, and offers a way on. All data is simulated."""

import csv
import json
import os

from playwright.sync_api import expect

from ml.simulate import lidar
from ml.simulate.link import Plan, simulate_rows
from tests.support.link import jammed
from tests.support.processes import KEY
from tests.web.test_dashboard import as_file, click_link, expect_pictures, press, readout, visit

TELEMETRY_ALONE = "run,type,margin,snr\n{}".format(
    "".join(f"{run},cw,{db},{db + 4 + run / 100}\n" for run in range(15) for db in (0, 1, 3, 6))
).encode()
PHONE = {"width": 375, "height": 700}


def accept_next_question(page):
    page.once("dialog", lambda question: question.accept())


def test_a_capture_is_assessed_when_asked_and_with_its_own_settings(page, service, provoked):
    choose, rate = page.get_by_label("Choose a capture"), page.get_by_label("Sample rate")
    choose.set_input_files(as_file("forms-a.cf32", jammed().tobytes()))
    press(page, "Assess")
    expect(page.get_by_role("alert")).to_contain_text("Sample rate (MS/s) = 20 ")
    expect(rate).to_be_focused()
    provoked.append("422.*/v1/link/assessments")
    rate.fill("1e6")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert not rate.evaluate("input => input.checkValidity()")
    rate.fill("20")
    page.get_by_text("Telemetry", exact=True).click()
    page.get_by_label("SNR now").fill("4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("4,096 at 20 MS/s, as given")).to_be_visible()

    visit(page, "History")
    page.go_back()
    expect(readout(page, "Interference")).to_have_text("CW tone")
    expect(rate).to_have_value("20")

    about = {"core:datatype": "cf32_le", "core:sample_rate": 5e6, "core:version": "1.0.0"}
    metadata = json.dumps({"global": about, "captures": [], "annotations": []}).encode()
    choose.set_input_files(
        [as_file("forms-b.sigmf-meta", metadata), as_file("forms-b.sigmf-data", jammed().tobytes())]
    )
    expect(readout(page, "Interference")).to_have_count(0)
    expect(page.get_by_label("SNR now")).to_have_value("")
    press(page, "Assess")
    expect(page.get_by_text("4,096 at 5 MS/s, from the file")).to_be_visible()
    names = [one.filename or "" for one in service.client.predictions.list(model="starter")]
    assert [name for name in names if "forms-" in name] == ["forms-b.zip", "forms-a.cf32"]


def test_history_exports_and_deletes_what_it_shows(page, service, campaign_zip, provoked):
    dataset_id = service.client.datasets.create(campaign_zip).dataset_id
    service.client.models.train("web-bound", dataset_id)
    query = {"model": "web-bound", "sample_rate_hz": 20e6, "filename": "quiet.cf32"}
    row = max(simulate_rows(Plan(runs=3, seed=9)), key=lambda row: row.margin_db or 0)
    samples = row.samples.astype("<c8").tobytes()
    query |= {name: value for name, value in row.telemetry._asdict().items() if value is not None}
    answer = service.http.post("/v1/link/assessments", params=query, content=samples).json()
    assert answer["margin_is_lower_bound"]
    page.set_viewport_size(PHONE)
    visit(page, "History")
    page.get_by_label("Model").select_option("web-bound")
    with page.expect_download() as export:
        click_link(page, "Export CSV")
    (line,) = csv.DictReader(export.value.path().read_text("utf-8-sig").splitlines())
    assert (line["filename"], line["margin_is_lower_bound"]) == ("quiet.cf32", "true")
    expect(page.locator("tbody tr")).to_have_count(1)
    box = page.get_by_role("cell", name="≥").bounding_box()
    assert box["x"] + box["width"] < PHONE["width"]

    page.locator("tbody a").click()
    expect(readout(page, "Margin to lock loss")).to_contain_text("≥")
    expect_pictures(page, 3)
    page.go_back()
    expect(page.get_by_label("Model")).to_have_value("web-bound")
    accept_next_question(page)
    press(page, "Delete these")
    expect(page.get_by_text("No prediction matches")).to_be_visible()
    page.goto("/#/models/web-bound/1")
    accept_next_question(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("web-bound@1")
    press(page, "Delete")
    page.locator("tr", has_text="web-bound").get_by_role("link", name=":").click()
    expect(page.get_by_text("has been deleted since")).to_be_visible()
    provoked.append("404.*/v1/models/web-bound")


def test_a_dry_run_belongs_to_its_file_and_kind(page, tmp_path):
    lidar.write_campaign(table := tmp_path / "few.csv", 2000)
    lines = table.read_text().splitlines()
    table.write_text("\n".join(lines[:11]))
    visit(page, "Datasets")
    page.get_by_label("Choose a dataset").set_input_files(table)
    page.get_by_label("Kind").select_option("lidar")
    press(page, "Check")
    expect(page.get_by_text("No model can be trained on it")).to_contain_text("10 rows")
    page.get_by_label("Kind").select_option("table")
    expect(page.get_by_role("heading", name="Dry run")).to_have_count(0)

    table.write_text("\n".join(lines[:101]))
    os.utime(table, (0, 1e9))
    page.get_by_label("Kind").select_option("lidar")
    press(page, "Check")
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    page.get_by_label("Choose a dataset").set_input_files(table)
    press(page, "Check")
    expect(page.get_by_text("The file can be imported. Nothing")).to_be_visible()


def test_pages_that_open_during_an_outage_recover(page, provoked):
    for tab in ("Live", "History"):
        page.route("**/v1/**", lambda route: route.abort())
        page.get_by_role("navigation").get_by_role("link", name=tab).click()
        expect(page.get_by_role("alert")).to_contain_text("service")
        page.unroute("**/v1/**")
        expect(page.get_by_role("alert").filter(has_text="service")).to_have_count(0)
        expect(page.get_by_role("heading", level=1)).to_have_text(tab)
    provoked.append("ERR_FAILED")


def test_live_puts_trouble_first_and_can_drop_idle_links(page, service, provoked):
    provoked.append("404.*/v1/links/order-")  # a page may still be asking about a deleted link
    settings = {"radio": "generic", "lock_loss_snr_db": 3, "stale_after_s": 3600}
    for name in ("order-a", "order-b", "order-c"):
        service.http.put(f"/v1/links/{name}", json=settings).raise_for_status()
    for name, snr_db in (("order-b", 30), ("order-c", 4)):
        samples = [{"snr_db": snr_db, "time_s": second} for second in range(20)]
        service.http.post(f"/v1/links/{name}/samples", json=samples).raise_for_status()
    visit(page, "Live")
    names = page.locator(".link-card h2", has_text="order-")
    expect(names).to_have_text(["order-c", "order-b", "order-a"])
    page.get_by_label("Hide stale links").check()
    expect(names).to_have_text(["order-c", "order-b"])
    for name in ("order-b", "order-c"):
        service.http.delete(f"/v1/links/{name}").raise_for_status()
    page.goto("/#/live/order-a")
    expect(page.get_by_role("heading", level=1)).to_have_text("order-a")
    accept_next_question(page)
    press(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Live")
    assert service.http.get("/v1/links/order-a").status_code == 404


def test_a_link_s_settings_change_and_the_others_stay(page, service):
    service.http.put("/v1/links/web-set", json={"baseline_snr_db": 21}).raise_for_status()
    page.goto("/#/live/web-set")
    page.get_by_label("Radio").select_option(label="ExpressLRS")
    page.get_by_label("Lock-loss SNR").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("dt:text-is('Radio') + dd")).to_have_text("ExpressLRS")
    kept = service.client.links.get("web-set").settings
    assert (kept.radio, kept.lock_loss_snr_db, kept.baseline_snr_db) == ("elrs", 3, 21)


def test_back_returns_to_the_row_that_was_opened(page, service):
    for snr_db in range(60):
        service.client.link.assess(snr_db=snr_db, lock_loss_snr_db=3)
    visit(page, "History")
    press(page, "Show more")
    row = page.locator("tbody a").nth(55)
    row.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Data link prediction")
    page.go_back()
    expect(row).to_be_in_viewport()


def test_a_survey_keeps_its_options_and_a_failed_one_points_at_its_field(page):
    visit(page, "Survey")
    page.get_by_label("Choose a recording").set_input_files(as_file("s.cf32", jammed().tobytes()))
    page.get_by_label("Sample rate").fill("20")
    page.get_by_text("Calibration").click()
    page.get_by_label("Offset to dBm").fill("-90")
    width = page.get_by_label("Channel width")
    width.fill("30")
    press(page, "Survey")
    expect(width).to_be_focused()
    width.fill("4")
    page.keyboard.press("Enter")
    expect(readout(page, "Noise floor")).to_contain_text("dBm")
    expect(page.get_by_role("img", name="The spectrogram")).to_contain_text("CW tone")
    expect(width).to_have_value("4")
    expect(page.get_by_label("Offset to dBm")).to_have_value("-90")


def test_a_report_follows_the_sign_in(visitor):
    visitor.goto("/v1/models/starter/versions/production/report")
    visitor.get_by_label("API key").fill(KEY)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("heading", level=1)).to_contain_text("starter@")


def test_a_problem_names_its_field(service):
    def field(route, **request):
        return service.http.post(route, **request).json()["field"]

    assert field("/v1/link/assessments?ber=7") == "ber"
    assert field("/v1/link/assessments?filename=a.cf32", content=bytes(800)) == "sample_rate_hz"
    assert field("/v1/lidar/predictions?model=x", json={"records": [{}]}).startswith("records.0.")


def test_a_refused_or_failed_scan_loses_nothing(page, service, provoked):
    dataset_id = service.client.datasets.create(TELEMETRY_ALONE).dataset_id
    service.client.models.train("web-deaf", dataset_id)
    visit(page, "Survey")
    page.get_by_label("Choose a recording").set_input_files(
        as_file("once.cf32", jammed().tobytes())
    )
    page.get_by_label("Sample rate").fill("20")
    page.get_by_text("Your link, for a scan").click()
    page.get_by_label("Lock-loss SNR").fill("999")
    press(page, "Store and scan")
    expect(page.get_by_role("alert")).to_contain_text("Lock-loss SNR (dB): ")
    provoked.append("422.*/v1/captures")
    page.keyboard.press("Control+A")
    page.keyboard.type("3")
    press(page, "Store and scan")
    expect(page.get_by_text("Scanned by starter")).to_be_visible()
    assert [one.filename for one in service.client.captures.list()].count("once.cf32") == 1

    page.get_by_label("Model").select_option("web-deaf")
    press(page, "Scan again")
    expect(page.get_by_role("alert")).to_contain_text("The latest scan failed")
    expect(page.get_by_text("Scanned by starter")).to_be_visible()
