"""The link monitor: telemetry samples in, threat and cause out, live and in replay."""
