"""Predictions for LiDAR and table records."""
