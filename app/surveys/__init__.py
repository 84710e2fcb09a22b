"""Surveys of a band: its emitters, its channels, and what a payload adds to it."""
