from playwright.sync_api import expect

from ml.simulate.lidar_scans import write_scan_campaign


def test_a_campaign_of_scans_is_judged_on_its_page(page, service, tmp_path):
    write_scan_campaign(campaign := tmp_path / "chamber.zip")
    dataset_id = service.client.datasets.create(campaign, "lidar").dataset_id
    page.goto(f"/#/datasets/{dataset_id}")
    page.get_by_label("Required field").fill("20")
    page.get_by_role("button", name="Judge").click()
    expect(page.locator(".readouts .badge")).to_have_text("Fail")
    expect(page.get_by_role("img", name="The worst step")).to_have_js_property("naturalWidth", 1200)
    report = page.get_by_role("link", name="Printable report").get_attribute("href")
    assert "Fail at 20 V/m" in service.http.get(report).text
