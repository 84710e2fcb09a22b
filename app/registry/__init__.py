"""Models: training, versions, aliases and serving."""
