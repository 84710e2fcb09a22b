"""Users' own radio profiles."""
