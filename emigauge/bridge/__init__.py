"""Carries a ground station's forwarded MAVLink to a live link, and warns in the terminal."""
