"""The entry point by which the `emigauge` command finds these."""

from app.cli import backups, demo, reproduce, service, simulate

MODULES = (backups, demo, reproduce, service, simulate)
