"""Datasets and the models made from them: importing, training, comparing and promoting."""
