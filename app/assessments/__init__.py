"""Assessing a data link from a capture and its telemetry."""
