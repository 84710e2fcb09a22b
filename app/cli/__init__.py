"""The commands that need the service's own code."""
