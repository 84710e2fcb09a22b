"""Imported campaigns and tables."""
