import numpy as np

from ml.flight.diagnosis import diagnose
from ml.flight.log import FlightLog
from ml.flight.radios import built_in_radios
from ml.flight.types import Sample
from ml.plots.flight import flight_figure

WORDS = ("threat", "cause", "trend", "interference")


def test_a_long_flight_is_thinned_but_keeps_its_dips_and_gaps():
    times_s = [t for t in range(6000) if not 4000 < t < 4500]
    samples = [Sample(t, -110 if t == 1234 else -60, -115) for t in times_s]
    radio = built_in_radios()["sik"]
    result = diagnose(FlightLog("table", "sik", samples), radio)
    timeline = {n: np.array(own, float) for n, own in result.timeline().items() if n not in WORDS}
    flight = {"name": "A flight", "radio": "sik", "cuts_db": radio.cuts_db, "duration_s": 6000}
    flight |= {"local_end": "ground", "started_at": None, "events": [], "losses": []}
    figure = flight_figure(flight, timeline, result.track())
    drawn_s, levels_dbm = figure.axes[0].lines[0].get_data()
    assert len(drawn_s) < len(samples) / 2
    assert abs(drawn_s[np.nanargmin(levels_dbm)] - 1234) < 7
    assert np.isnan(levels_dbm[drawn_s < 4400][-1])
