"""Running the service: keys, readiness, backups and webhooks."""
