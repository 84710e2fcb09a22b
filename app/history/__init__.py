"""Stored predictions of every kind."""
