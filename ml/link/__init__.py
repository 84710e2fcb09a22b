"""Interference on a UAV data link: what it is, and how much margin is left."""

from pathlib import Path

STARTER_FOLDER = Path(__file__).parent / "starter"
ENCODER_FILE = "encoder.onnx"  # in that folder, and in each model that keeps a copy of it
