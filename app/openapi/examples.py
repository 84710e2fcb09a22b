"""The document's examples. Its requests tell one story, which the tests play through."""

from typing import Any

_EXPOSURE = {"frequency_ghz": 1.8, "field_v_per_m": 120}
_ID = "019b7dd1c5a87c3e9f0a4b6d2e81f357"

BODIES: dict[str, Any] = {
    "register_link": {"name": "survey-1", "radio": "sik"},
    "put_link": {"radio": "sik", "stale_after_s": 10},
    "post_link_samples": {"rssi_dbm": -80, "noise_dbm": -105},
    "put_radio": {"description": "Our modem", "sensitivity_dbm": -105, "lock_loss_snr_db": 3},
    "predict_lidar": {"records": [{"distance_m": 40, "angle_deg": 90, **_EXPOSURE}]},
    "predict_table": {"records": [{"current_a": 1.5, "temperature_c": 40}]},
    "assess_route": {
        "type": "FeatureCollection",
        "features": [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [8.54, 47.37]},
                "properties": _EXPOSURE,
            }
        ],
    },
    "compare_lidar_learners": {"dataset_id": "DATASET_ID", "split": "exposure"},
    "compare_table_learners": {"dataset_id": "DATASET_ID"},
    "train_model": {"dataset_id": "DATASET_ID"},
    "search_hyperparameters": {"dataset_id": "DATASET_ID", "trials": 20, "minutes": 30},
    "evaluate_models": {"dataset_id": "DATASET_ID", "models": ["starter", "bench"]},
    "promote_version": {"version": 2},
    "create_key": {"name": "ground-station-1", "scopes": ["read", "predict"]},
    "create_webhook": {"url": "https://ops.example/hook", "events": ["link.threat_changed"]},
}

# By a word of the operation's id, and the parameter's name. The first match holds.
_PARAMETERS = {
    ("link", "name"): "survey-1",
    ("get_radio", "name"): "sik",
    ("radio", "name"): "our-modem",
    ("_file", "file"): "model.json",
    ("job_file", "name"): "events.csv",
    ("prediction_file", "name"): "results.csv",
    ("delete_version", "version"): "2",
    ("table", "model"): "motors",
    ("", "model"): "unit-a",
    ("", "name"): "bench",
    ("", "kind"): "link",
    ("", "view"): "spectrogram",
}

ANSWERS: dict[str, Any] = {
    "Assessment": {
        "id": _ID,
        "model": "starter",
        "version": 1,
        "interference": "cw",
        "probabilities": {"cw": 0.99, "fsk": 0.01},
        "margin_db": 2.7,
        "margin_interval_db": [2.2, 3.3],
        "margin_is_lower_bound": False,
        "threat": "minor",
        "interferer": {"offset_hz": 1e6, "bandwidth_hz": 9800, "jsr_db": -2.0, "duty_cycle": 1},
        "notes": [],
        "window_count": 1,
        "window_start_s": 0,
        "sample_rate_hz": 20e6,
        "sample_rate_source": "file",
        "capture_id": _ID,
    },
    "LidarPrediction": {
        "effect": "slight",
        "probabilities": {"negligible": 0.06, "slight": 0.91, "moderate": 0.03, "severe": 0},
        "in_tested_range": True,
        "outside_tested_range": [],
        "error_m": 0.07,
        "error_interval_m": [0.04, 0.11],
    },
}

JOB: dict[str, Any] = {
    "id": _ID,
    "state": "succeeded",
    "progress": 1,
    "stage": "",
    "error": None,
    "error_code": None,
    "attempt": 1,
    "params": {},
    "curves": {},
    "files": [],
}


def for_parameter(operation_id: str, name: str, of_schema: list[Any] | None) -> Any:
    if name.endswith("_id"):
        return name.upper()
    for (word, parameter), value in _PARAMETERS.items():
        if parameter == name and word in operation_id:
            return value
    return of_schema[0] if of_schema else None
