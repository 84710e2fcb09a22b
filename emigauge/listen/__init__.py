"""Streams a receiver's samples to a live link, where the service judges them."""
