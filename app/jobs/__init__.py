"""Long work. `workers` runs it."""
