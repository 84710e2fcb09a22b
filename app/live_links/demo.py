"""Simulated flights fed to a live link in real time, to show the monitor at work."""

import time
from itertools import count

from app.core.context import Context
from app.live_links import intake
from app.live_links import service as links
from emigauge.schemas.live_links import LinkSample, LinkSettings
from ml.simulate.flight import simulate_flight

_APPROACH_S = 90  # how much of each flight is shown before its loss


def fly_forever(ctx: Context, name: str = "simulated-flight") -> None:
    """A fade, then a jammer, and so on. Run it in a daemon thread: it ends with the link."""
    links.register(ctx, name, LinkSettings(radio="sik", model=None), replace=True)
    for seed in count():
        flight = simulate_flight("ramp" if seed % 2 else "fade", seed=seed, onset_s=20)
        # Slow trouble is played faster, so that nobody waits long for it.
        for status in flight.statuses[:: len(flight.statuses) // _APPROACH_S + 1]:
            sample = LinkSample.model_validate({"radio_status": status._asdict()})
            if intake.offer(ctx, name, [sample]).exception():
                return
            time.sleep(1)
