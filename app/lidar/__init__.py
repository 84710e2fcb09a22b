"""Maps, safe fields and flight paths from a LiDAR model."""
