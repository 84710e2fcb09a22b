"""Stored I/Q captures, and scans of long ones."""
