"""The start of an API process: what must be set before the libraries load, then the application."""

import gc
import os

from fastapi import FastAPI

from app.core.process import exit_with_parent, keep_freed_memory, keep_imports_uncollected


def start() -> FastAPI:
    exit_with_parent()
    # Requests already run side by side, so a thread pool in NumPy would only fight them for cores.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from app.main import create_app

    app = create_app()
    keep_imports_uncollected()
    # A request frees its own objects, so more collections would find nothing.
    gc.set_threshold(5000, 2, 5)
    keep_freed_memory()
    return app
