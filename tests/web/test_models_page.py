"""The Models pages in a real browser. All data is simulated."""

from playwright.sync_api import expect

from tests.app.registry.test_production import with_random_margins
from tests.support.packets import packet_campaign, packet_zip
from tests.web.test_dashboard import click_link, press, readout


def test_a_stale_page_moves_nothing_and_a_missing_margin_is_plain(
    page, service, campaign_zip, provoked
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
    provoked.append("409.*/v1/models/web-stale")

    click_link(page, "Version 1")
    expect(readout(page, "Margin RMSE")).to_have_text("No margin given")
    expect(page.get_by_text("not fit for production")).to_be_visible()


def test_a_packet_model_shows_its_link_and_the_loss_on_each_channel(page, service, tmp_path):
    dataset = service.client.datasets.create(packet_zip(tmp_path / "quiet", "expresslrs"))
    service.client.models.train("web-packets", dataset.dataset_id)
    page.goto("/#/models/web-packets/1")
    expect(page.get_by_text("Chirp packets")).to_be_visible()
    expect(page.get_by_text("On the clean captures that it was taught")).to_be_visible()

    capture = packet_campaign(tmp_path / "jammed", "expresslrs", runs=1, clean_runs=0).capture(0)
    answer = service.client.link.assess(
        capture.samples, model="web-packets", sample_rate_hz=capture.sample_rate_hz, quality_pct=67
    )
    page.goto(f"/#/history/{answer.id}")
    expect(readout(page, "Packet loss")).to_contain_text("33")
    expect(page.get_by_text("Expected loss by channel")).to_be_visible()
