"""The data link, from telemetry: live links, flight logs and the radio profiles of both."""
