import csv

from ml.simulate.lidar import write_campaign

PNG = b"\x89PNG"


def test_a_simulated_chamber_test_from_the_command_line(service, tmp_path):
    service.cli("simulate", "lidar", "--scans", campaign := tmp_path / "chamber.zip")
    dataset_id = service.client.datasets.create(campaign, "lidar").dataset_id
    route = f"/v1/datasets/{dataset_id}"

    def verdict(**query):
        return service.http.get(f"{route}/susceptibility", params=query).json()["verdict"]

    assert [verdict(required_v_per_m=field) for field in (10, 15, 20)] == [
        "pass",
        "incomplete",
        "fail",
    ]
    assert (verdict(), verdict(required_v_per_m=10, max_error_m=0.01)) == (None, "fail")

    required, table = ("--required-v-per-m", 20), tmp_path / "steps.csv"
    shown = service.cli("susceptibility", dataset_id, *required, "--out", table)
    assert "Verdict at 20 V/m: fail" in shown.stdout
    found = service.client.datasets.immunity(dataset_id, save_to=tmp_path / "curve.png")
    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert [row["effect"] for row in rows] == [step.effect for step in found.steps]
    assert (tmp_path / "curve.png").read_bytes().startswith(PNG)

    service.cli("report", "dataset", dataset_id, *required, "--out", report := tmp_path / "r.html")
    page = report.read_text("utf-8")
    assert "Fail at 20 V/m" in page and "simulated" in page and page.count("<img") == 2


def test_a_table_of_records_has_a_verdict_and_no_scene(service, tmp_path):
    write_campaign(table := tmp_path / "records.csv", 2000)
    dataset_id = service.client.datasets.create(table, "lidar").dataset_id
    found = service.client.datasets.immunity(dataset_id, required_v_per_m=100)
    assert (found.verdict, len(found.steps), found.steps[0].lost_pct) == ("fail", 216, None)
    assert service.client.datasets.immunity(dataset_id, required_v_per_m=25).verdict == "pass"
    assert service.http.get(f"/v1/datasets/{dataset_id}/scene.png").json()["code"] == "wrong_kind"
    assert "no required field" in service.http.get(f"/v1/datasets/{dataset_id}/report").text
