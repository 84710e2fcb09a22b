"""Use cases, called by both the API and the workers.

Each subpackage holds one subject. The modules beside them are what the subjects share: the context,
jobs, chores, and the one path from a model reference to a stored prediction.
"""
