"""Running the service: keys, readiness, retention, backups and webhooks."""
