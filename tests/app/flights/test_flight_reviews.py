import csv
import json

import pytest

from emigauge import ApiError, JobError
from ml.simulate.flight import simulate_flight, write_tlog


@pytest.fixture
def log(tmp_path):
    write_tlog(tmp_path / "$ramp$.tlog", simulate_flight("ramp", seed=3, onset_s=20))
    return tmp_path / "$ramp$.tlog"


def test_a_review_gives_events_timeline_plot_and_map(any_service, log):
    http = any_service.http
    job = any_service.finished(
        http.post("/v1/flights", files={"file": (log.name, log.read_bytes())})
    )
    route = f"/v1/flights/{job['result']['flight_id']}"
    flight = http.get(route).json()
    assert [event["threat"] for event in flight["events"]][-2:] == ["losing_lock", "lost"]
    assert flight["losses"][0]["cause"] == "interference"
    assert flight["losses"][0]["warning_s"] > 10
    assert sum(flight["seconds_by_threat"].values()) == flight["duration_s"]
    assert len(any_service.client.flights.timeline(flight["id"]).threat) == flight["sample_count"]
    assert http.get(f"{route}/plot.png").content.startswith(b"\x89PNG")

    *_, warning, loss = http.get(f"{route}/events.geojson").json()["features"]
    assert (warning["geometry"]["type"], loss["geometry"]["type"]) == ("LineString", "Point")
    where = [loss["properties"][name] for name in ("longitude_deg", "latitude_deg")]
    assert loss["geometry"]["coordinates"] == where
    assert (loss["properties"]["noise_rise_db"] > 20, flight["site"]) == (True, None)
    assert http.get(f"{route}/track.png").content.startswith(b"\x89PNG")
    assert len(any_service.client.flights.track(flight["id"]).east_m) > flight["sample_count"]

    again = any_service.client.flights.review_again(flight["id"], radio="mlrs")
    assert (again.id, again.radio, again.options.radio) == (flight["id"], "mlrs", "mlrs")
    assert http.get(f"{route}/log").content == log.read_bytes()

    any_service.client.flights.delete(flight["id"])
    assert http.get(f"{route}/plot.png").status_code == 404


def test_the_command_saves_what_it_is_asked_for(service, log, tmp_path):
    done = service.cli("flight", log, "--out", tmp_path / "t.csv", "--json", "--url", service.url)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[-1]["threat"]) == (json.loads(done.stdout)["sample_count"], "lost")


def test_the_radio_is_asked_for_where_the_log_cannot_tell(service):
    flights, table = service.client.flights, b"time_s,rssi_dbm\n0,-101\n1,-101\n"
    with pytest.raises(JobError, match="`radio`"):
        flights.review(table)
    with pytest.raises(ApiError, match="Use one of sik"):
        flights.review(table, radio="nonesuch")
    flight = flights.review(table, radio="elrs")
    assert [(event.threat, event.cause) for event in flight.events] == [("risky", "fade")]
    assert (
        service.http.get(f"/v1/flights/{flight.id}/events.geojson").json()["code"] == "no_positions"
    )


def test_a_folder_of_flights_is_reviewed_tagged_and_compared(service, tmp_path):
    def table(noise_dbm):
        rows = (f"{t},-60,{noise_dbm + t % 3}" for t in range(20))
        return "\n".join(["time_s,remote_rssi_dbm,remote_noise_dbm", *rows])

    flights = service.client.flights
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(table(-110))
    (tmp_path / "notes.txt").write_text("Windy.")
    done = flights.review_many(tmp_path, site="quarry", airframe="old")
    assert (len(done.flight_ids), [log.name for log in done.skipped]) == (2, ["notes.txt"])
    other = flights.review(table(-95).encode())
    service.cli("tag", other.id, "--site", "quarry", "--airframe", "<b>new</b>")
    assert [flight.name for flight in flights.list(airframe="old")] == ["b.csv", "a.csv"]
    shown = service.cli("show", "fleet", "--site", "quarry").stdout
    assert "The airframe <b>new</b> is 15 ± 4 dB noisier in flight than old" in shown
