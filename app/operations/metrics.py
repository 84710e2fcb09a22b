"""What `/metrics` shows."""

from types import SimpleNamespace

from prometheus_client import CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily

from app.core.context import Context
from app.operations import health


def render_metrics(ctx: Context) -> bytes:
    """Requests are summed over this machine's API processes. Jobs come from the database."""
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    jobs = GaugeMetricFamily("emigauge_jobs", "Stored jobs.", labels=["queue", "state"])
    for queue, state, count in health.job_counts(ctx):
        jobs.add_metric([queue, state], count)
    return generate_latest(registry) + generate_latest(SimpleNamespace(collect=lambda: [jobs]))
