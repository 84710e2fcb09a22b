"""Each link as Prometheus gauges. A reading that a link lacks, or that is stale, is left out."""

import time
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import select

from app.core.context import Context
from app.live_links.service import current_state
from app.live_links.tables import links
from emigauge.schemas.live_links import LinkThreat

_READINGS = {
    "fade_margin_db": "How far the signal may still fall at the weaker end.",
    "margin_db": "How much stronger the interference may grow, by a model or a capture.",
    "rssi_dbm": "The signal at the end that reports.",
    "noise_dbm": "The noise at the end that reports.",
    "remote_rssi_dbm": "The signal at the far end.",
    "remote_noise_dbm": "The noise at the far end.",
    "quality_pct": "The share of packets that arrive at the worse end.",
    "age_seconds": "Since the latest sample arrived.",
}


def link_gauges(ctx: Context) -> list[GaugeMetricFamily]:
    threat = GaugeMetricFamily(
        "emigauge_link_threat", "1 for the threat that the link has.", labels=["link", "threat"]
    )
    gauges = {
        name: GaugeMetricFamily(f"emigauge_link_{name}", meaning, labels=["link"])
        for name, meaning in _READINGS.items()
    }
    with ctx.db.read() as connection:
        rows = connection.execute(select(links)).mappings().all()
    for row in rows:
        state = current_state(ctx, row)
        for name in get_args(LinkThreat):
            threat.add_metric([row["name"], name], name == state["threat"])
        values = {} if state["threat"] == "stale" else state | state.get("levels", {})
        values["age_seconds"] = row["last_received_s"] and time.time() - row["last_received_s"]
        for name, gauge in gauges.items():
            if values.get(name) is not None:
                gauge.add_metric([row["name"]], values[name])
    return [threat, *gauges.values()]
