import csv
import json

import pytest

from emigauge.client import ApiError
from ml.simulate.lidar import simulate_records

MODEL = "lidar-tests"
CALM = {"distance_m": 40, "angle_deg": 220, "frequency_ghz": 1.2, "field_v_per_m": 30}
HARSH = {"distance_m": 40, "angle_deg": 40, "frequency_ghz": 1.55, "field_v_per_m": 190}
PNG = b"\x89PNG"


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def client(service, tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "campaign.csv"
    service.cli("simulate", "lidar", path, "--records", 3000)
    dataset_id = service.client.datasets.create(path, "lidar").dataset_id
    settings = {"networks": 1, "steps": 500, "score_unseen_exposures": False}
    service.client.models.train(MODEL, dataset_id, architecture="smooth", settings=settings)
    return service.client


def test_a_prediction_is_stored_with_its_inputs_live_or_as_a_job(service, client):
    records = [CALM, HARSH, CALM | {"frequency_ghz": 5.8}]
    live = service.http.post(f"/v1/lidar/predictions?model={MODEL}", json={"records": records})
    calm, harsh, untested = live.json()["predictions"]
    assert (calm["effect"], harsh["effect"]) == ("negligible", "severe")
    assert harsh["error_interval_m"][0] < harsh["error_m"] < harsh["error_interval_m"][1]
    assert (untested["effect"], untested["probabilities"]) == ("unknown", None)
    assert untested["outside_tested_range"] == ["frequency_ghz"]

    later = client.lidar.predict(MODEL, records, in_worker=True)
    for prediction_id, is_job in ((live.json()["id"], False), (later.id, True)):
        stored = client.predictions.get(prediction_id)
        assert stored.inputs == {"records": records}
        assert stored.predictions == live.json()["predictions"]
        assert (stored.version, stored.label, bool(stored.job_id)) == (1, "severe", is_job)


def test_an_unknown_effect_is_told_and_found_in_the_history(service, client):
    answer = client.lidar.predict(MODEL, [CALM, CALM | {"field_v_per_m": 400}])
    assert answer.id in [found.id for found in client.predictions.list(label="unknown")]
    options = "--distance-m", 40, "--angle-deg", 40, "--field-v-per-m", 400, "--model", MODEL
    for ghz, words in ((2.5, "unknown. Outside"), (1.55, "severe, as a weaker field already")):
        assert words in service.cli("lidar", "predict", *options, "--frequency-ghz", ghz).stdout


def test_many_records_become_a_job(service, client):
    body = {"records": [CALM] * 5000 + [HARSH]}
    job = service.finished(service.http.post(f"/v1/lidar/predictions?model={MODEL}", json=body))
    assert [found["effect"] for found in job["result"]["predictions"][-2:]] == [
        "negligible",
        "severe",
    ]
    results = service.http.get(f"/v1/predictions/{job['result']['id']}/files/results.csv")
    assert len(results.text.splitlines()) == 5002


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("lidar/predictions", {"records": []}, "records"),
        ("lidar/predictions", {"records": [CALM | {"field_v_per_m": -1}]}, "0.field_v_per_m"),
        ("lidar/predictions", {"records": [CALM | {"angle_deg": float("nan")}]}, "angle_deg"),
        ("lidar/predictions", {"records": [CALM | {"frequency_ghz": 1.8e9}]}, "frequency_ghz"),
        ("table/predictions", {"records": [CALM]}, "is a model for lidar data"),
        ("lidar/routes", {"type": "LineString", "coordinates": []}, "FeatureCollection"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(service, client, route, body, named):
    response = service.http.post(
        f"/v1/{route}?model={MODEL}",
        content=json.dumps(body),
        headers={"Content-Type": "application/json"},
    )
    assert response.status_code == 422
    assert named in response.json()["detail"]


def test_a_bulk_job_answers_the_good_rows_and_names_the_bad(service, client, tmp_path):
    source, out = tmp_path / "flight.csv", tmp_path / "out.csv"
    source.write_text(
        "Range;Angle;Frequency (MHz);E [V/m]\n40;40;1550;190\n40;=1+1;1550;190\n40,5;220;900;30\n"
    )
    shown = service.cli("lidar", "batch", source, "--model", MODEL, "--out", out, code=1).stdout
    assert "1 errors. 1 lie outside" in shown
    good, bad, untested = rows_of(out)
    assert (good["row"], good["effect"], good["frequency_ghz"]) == ("2", "severe", "1.55")
    assert (bad["effect"], "is not a number" in bad["error"]) == ("", True)
    assert (untested["effect"], untested["outside_tested_range"]) == ("unknown", "frequency_ghz")
    assert untested["predicted_error_m"] == untested["probability negligible"] == ""


def test_the_map_and_the_safe_fields_come_as_json_csv_and_a_picture(service, client, tmp_path):
    table, picture = tmp_path / "a.csv", tmp_path / "a.png"
    chart = client.lidar.susceptibility(MODEL, distance_m=40, save_to=[table, picture])
    assert len(chart.cells) == len(chart.frequencies_ghz) * len(chart.fields_v_per_m)
    assert [row["effect"] for row in rows_of(table)] == [cell.effect for cell in chart.cells]
    assert picture.read_bytes().startswith(PNG)

    picture.unlink()
    options = "--model", MODEL, "--below", "severe", "--distance-m", 40, "--json"
    shown = service.cli("lidar", "safe-fields", *options, "--out", table, "--out", picture).stdout
    weakest = min(json.loads(shown), key=lambda point: point["field_v_per_m"])
    assert weakest["frequency_ghz"] == pytest.approx(1.55, abs=0.06)
    assert len(rows_of(table)) == len(chart.frequencies_ghz)
    assert picture.read_bytes().startswith(PNG)
    with pytest.raises(ApiError, match="was tested from"):
        client.lidar.susceptibility(MODEL, distance_m=500)


@pytest.mark.parametrize("in_worker", [False, True])
def test_a_route_comes_back_with_its_effects_and_all_it_held(client, in_worker):
    place = {"type": "Point", "coordinates": [8.54, 47.37, 120]}
    field = {"frequency_ghz": 1.55, "field_v_per_m": 110}
    conditions = [CALM, field | {"name": "mast"}, field | {"angle_deg": 220}]
    features = [
        {"type": "Feature", "id": n, "geometry": place, "properties": properties}
        for n, properties in enumerate(conditions)
    ]
    route = {"type": "FeatureCollection", "name": "survey", "features": features}
    answer = client.lidar.assess_route(MODEL, route, in_worker=in_worker)
    document = answer.model_dump(exclude_unset=True)
    calm, worst, sheltered = (feature.pop("properties") for feature in document["features"])
    assert document["features"][2] == {"type": "Feature", "id": 2, "geometry": place}
    assert (document["name"], worst["name"], answer.worst_effect) == ("survey", "mast", "severe")
    assert (calm["effect"], worst["effect"]) == ("negligible", "severe")
    assert sheltered["error_m"] < 0.7 * worst["error_m"]
    assert client.predictions.get(answer.id).inputs == {"route": route}


def test_records_from_scans_import_as_a_dataset(service, tmp_path):
    for name, error_mm in (("quiet", 0), ("exposed", 70)):
        lines = "".join(f"{angle}.0 {4000 + error_mm}.0 188\n" for angle in range(360))
        (tmp_path / name).write_text(f"#RPLIDAR SCAN DATA\n#COUNT=360\n#Angule\n{lines}")
    table, picture = tmp_path / "records.csv", tmp_path / "scans.png"
    setting = "--frequency-ghz", 1.8, "--field-v-per-m", 120
    scans = tmp_path / "quiet", tmp_path / "exposed"
    service.cli("lidar", "scans", *scans, *setting, "--out", table, "--out", picture)
    assert picture.read_bytes().startswith(PNG)
    assert service.client.datasets.create(table, "lidar").findings.class_counts["moderate"] == 360


def test_a_table_trains_predicts_and_is_compared(service, tmp_path):
    client, header = service.client, ["Trace", "E (V/m)", "f (GHz)", "State"]
    rows = [
        [n, field, frequency, "=upset" if field * frequency > 200 else "fine"]
        for n, (frequency, field) in enumerate(simulate_records(200, between=True)[:, 3:5].tolist())
    ]
    source = tmp_path / "unit.csv"
    source.write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))
    dataset_id = client.datasets.create(source, "table", label_column="State").dataset_id
    client.models.train("table-tests", dataset_id, settings={"folds": 2})

    records = [{"Trace": "x", "E (V/m)": 180, "f (GHz)": 2}, {"E (V/m)": 1, "f (GHz)": 1.5}]
    records.append({"E (V/m)": 180, "f (GHz)": 24})
    upset, weak, far = client.table.predict("table-tests", records).predictions
    assert (far.label, far.outside_tested_range) == ("unknown", ["f (GHz)"])
    assert (upset.label, weak.label, weak.outside_tested_range) == ("=upset", "fine", ["E (V/m)"])
    with pytest.raises(ApiError, match=r"'f \(GHz\)' is missing"):
        client.table.predict("table-tests", [{"E (V/m)": 1}])

    result = client.table.predict_batch("table-tests", source, save_to=tmp_path / "out.csv")
    assert (result.row_count, result.error_count) == (200, 0)
    assert {row["label"] for row in rows_of(tmp_path / "out.csv")} == {"'=upset", "fine"}

    report = client.table.compare_learners(dataset_id, save_to=tmp_path, settings={"folds": 2})
    assert [row["learner"] for row in rows_of(tmp_path / "comparison.csv")] == [
        score.learner for score in report.learners
    ]
    assert len(report.learners) == 8
    assert min(score.accuracy for score in report.learners) > 0.8
