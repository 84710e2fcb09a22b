"""The start of an API process: what must be set before the libraries load, then the application."""

import gc
import os

from fastapi import FastAPI

from app.core.process import exit_with_parent, keep_freed_memory


def start() -> FastAPI:
    exit_with_parent()
    # Requests already run side by side, so a thread pool in NumPy would only fight them for cores.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from app.main import create_app

    app = create_app()
    gc.freeze()  # a full collection of all that was imported would pause requests for 40 ms
    gc.set_threshold(
        5000, 2, 5
    )  # a request frees its own objects, so more collections find nothing
    keep_freed_memory()
    return app
