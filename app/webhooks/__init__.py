"""Calls to users' servers when something happens."""
