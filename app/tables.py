"""Every module that defines SQL tables. `metadata` is whole once they are imported."""
# ruff: noqa: F401

import app.captures.tables
import app.core.db.receipts
import app.core.files.tables
import app.core.keys.tables
import app.datasets.tables
import app.flights.tables
import app.history.tables
import app.jobs.tables
import app.live_links.tables
import app.radios.tables
import app.registry.tables
import app.surveys.tables
import app.webhooks.tables
from app.core.db.columns import metadata as metadata
