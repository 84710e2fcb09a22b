import httpx
import pytest
from bs4 import BeautifulSoup

HOSTILE = "=1+2</title><script>alert(1)</script>{{ 7*7 }}"


@pytest.fixture(scope="module")
def dataset_id(service, campaign_zip):
    return service.client.datasets.create(campaign_zip, name=HOSTILE).dataset_id


def self_contained(path):
    report = BeautifulSoup(path.read_bytes(), "html.parser")
    assert not report.find_all("script")
    addresses = [tag.get("src") or tag.get("href") for tag in report.select("[src], [href]")]
    assert all(address.startswith("data:") for address in addresses)
    return report


def fact(report, name):
    return report.find("th", string=name).find_next_sibling("td").text


def test_a_campaign_s_report(service, dataset_id, tmp_path):
    service.cli("report", "dataset", dataset_id, "--out", tmp_path / "report.html")
    report = self_contained(tmp_path / "report.html")
    assert report.h1.text == HOSTILE
    assert fact(report, "Rows") == str(service.client.datasets.get(dataset_id).row_count)
    assert len(report.find_all("img")) == 1
    assert httpx.get(f"{service.url}/v1/datasets/{dataset_id}/report").status_code == 401


def test_a_campaign_without_generator_settings_says_why_it_has_no_curves(service, tmp_path):
    rows = [f"{n // 2},cw,{n % 2 * 6},{3 + n % 2 * 6 + n / 100}" for n in range(40)]
    (table := tmp_path / "t.csv").write_text(
        "\n".join(["run,interference,margin_db,snr_db", *rows])
    )
    dataset_id = service.client.datasets.create(table).dataset_id
    report = self_contained(service.client.reports.dataset(dataset_id, tmp_path / "report.html"))
    assert "frequency offset" in report.text
    assert not report.find_all("img")


def test_a_version_s_report(service, dataset_id, tmp_path):
    metrics = service.client.models.train("web-reported", dataset_id).metrics
    service.cli("report", "model", "web-reported@1", "--out", tmp_path / "report.html")
    report = self_contained(tmp_path / "report.html")
    assert fact(report, "Accuracy") == f"{metrics['accuracy']:.1%}"
    assert fact(report, "Margin RMSE") == f"{metrics['rmse_db']:.2f} dB"
    assert fact(report, "Dataset").startswith(HOSTILE)
    assert len(report.find_all("img")) >= 2


def test_the_starter_s_report_says_that_its_scores_are_simulated(service, tmp_path):
    report = self_contained(service.client.reports.version("starter", tmp_path / "report.html"))
    assert "simulated" in report.text


def test_a_flight_s_report(service, flight_log, tmp_path):
    flight = service.client.flights.review(flight_log)
    service.cli("report", "flight", flight.id, "--out", tmp_path / "report.html")
    report = self_contained(tmp_path / "report.html")
    assert fact(report, "Worst threat") == "Lost"
    events = report.find("h2", string="Events").find_next("tbody").find_all("tr")
    assert [row("td")[1].text for row in events] == [f"{e.start_s:,.1f}" for e in flight.events]
