"""The Models pages in a real browser. All data is simulated."""

from playwright.sync_api import expect

from tests.app.registry.test_production import with_random_margins
from tests.web.test_dashboard import click_link, press, readout


def test_a_stale_page_moves_nothing_and_a_missing_margin_is_plain(
    page, service, campaign_zip, faults
):
    models = service.client.models
    dataset_id = service.client.datasets.create(with_random_margins(campaign_zip)).dataset_id
    for version in (1, 2, 3):
        models.train("web-stale", dataset_id)
        if version < 3:
            models.promote("web-stale", version, force=True)
    page.goto("/#/models/web-stale")
    expect(page.get_by_role("cell", name="No margin given")).to_have_count(3)

    models.promote("web-stale", 3, force=True)
    page.get_by_label("Candidate").select_option("1")
    page.get_by_label("Force it").check()
    asked = []
    page.once("dialog", lambda question: asked.append(question.message) or question.accept())
    for button in ("Roll back", "Promote"):
        with page.expect_response(lambda response: response.request.method == "POST"):
            press(page, button)
        expect(page.get_by_text("is version 3 now")).to_be_visible()
    assert asked == ["Move production from version 2 back to version 1?"]
    assert models.get("web-stale").aliases == {"production": 3}
    assert "409" in faults.pop()

    click_link(page, "Version 1")
    expect(readout(page, "Margin RMSE")).to_have_text("No margin given")
    expect(page.get_by_text("not fit for production")).to_be_visible()
