"""Packet links: hopping FSK, chirps and OFDM bursts, judged from a whole capture."""
