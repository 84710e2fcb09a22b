"""Every module that defines SQL tables. `metadata` is whole once they are imported."""

from app.captures import tables as captures
from app.core.db import receipts
from app.core.db.columns import metadata as metadata
from app.core.files import tables as files
from app.core.keys import tables as keys
from app.datasets import tables as datasets
from app.flights import tables as flights
from app.history import tables as history
from app.jobs import tables as jobs
from app.live_links import tables as live_links
from app.radios import tables as radios
from app.registry import tables as registry
from app.webhooks import tables as webhooks

MODULES = (
    captures,
    datasets,
    files,
    flights,
    history,
    jobs,
    keys,
    live_links,
    radios,
    receipts,
    registry,
    webhooks,
)
