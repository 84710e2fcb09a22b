"""/docs works offline, and what it fills in by itself spoils no request."""

import json

import sigmf
from playwright.sync_api import expect

from tests.support.link import jammed
from tests.support.processes import KEY
from tests.support.stock import body_example, operations


def opened(page, operation_id):
    block = page.locator(f".opblock[id$='-{operation_id}']")
    block.locator(".opblock-summary-control").click()
    return block


def executed(page, block):
    with page.expect_response(lambda response: "/v1/" in response.url) as sent:
        block.get_by_role("button", name="Execute").click()
    assert sent.value.ok
    shown = block.locator(".live-responses-table")
    expect(shown).to_contain_text(sent.value.headers["x-request-id"])
    return json.loads(shown.locator("pre").first.text_content())


def test_uploads_and_examples_can_be_tried(visitor, service, campaign_zip, tmp_path):
    recording = sigmf.fromarray(jammed())
    recording.sample_rate = 8e6
    recording.tofile(capture := tmp_path / "capture.sigmf")
    visitor.goto("/docs")
    visitor.get_by_role("button", name="Authorize", exact=True).click()
    visitor.get_by_label("auth-bearer-value").fill(KEY)
    visitor.keyboard.press("Enter")
    visitor.get_by_role("button", name="Close").click()

    assess = opened(visitor, "assess_link")
    (snr := assess.get_by_placeholder("snr_db", exact=True)).fill("9")
    assert executed(visitor, assess)["capture_id"] is None
    snr.clear()
    for media_type in ("multipart/form-data", "application/octet-stream"):
        assess.get_by_label("Request content type").select_option(media_type)
        assess.locator("input[type=file]").first.set_input_files(capture)
        answer = executed(visitor, assess)
        assert (answer["sample_rate_hz"], answer["sample_rate_source"]) == (8e6, "file")
        assert answer["interference"] == "cw"

    recording.tofile(tmp_path / "pair")
    store = opened(visitor, "store_capture")
    for place, part in enumerate(("pair.sigmf-data", "pair.sigmf-meta")):
        store.locator("input[type=file]").nth(place).set_input_files(tmp_path / part)
    assert executed(visitor, store)["sample_rate_hz"] == 8e6

    scans = opened(visitor, "derive_scan_records")
    for field, distance_m in enumerate((10, 10.5)):
        rows = "".join(f"{angle},{distance_m}\n" for angle in range(36))
        (scan := tmp_path / f"{field}.csv").write_text(f"angle_deg,distance_m\n{rows}")
        scans.locator("input[type=file]").nth(field).set_input_files(scan)
    assert executed(visitor, scans)["records"][0]["error_m"] == 0.5

    dataset = opened(visitor, "import_dataset")
    dataset.locator("input[type=file]").set_input_files(campaign_zip)
    job = executed(visitor, dataset)
    assert service.client.jobs.wait(job["id"]).result["row_count"] > 0

    document = service.http.get("/openapi.json").json()
    for name in ("post_link_samples", "train_model", "put_radio"):
        block = opened(visitor, name)
        shown = json.loads(block.locator("textarea").input_value())
        assert shown == body_example(document, operations(document)[name])
    assert executed(visitor, block).items() >= shown.items()
