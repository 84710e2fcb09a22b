"""The start of an API process: what must be set before the libraries load, then the application."""

import gc
import os

from starlette.types import ASGIApp

from app.core.process import exit_with_parent, keep_freed_memory, keep_imports_uncollected


def start() -> ASGIApp:
    exit_with_parent()
    # Requests already run side by side, so a thread pool in NumPy would only fight them for cores.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from app.assessments.routes import ASSESS_ROUTE
    from app.core.http.direct import with_shortcut
    from app.main import create_app

    app = with_shortcut(create_app(), ASSESS_ROUTE)
    keep_imports_uncollected()
    # A request frees its own objects, so more collections would find nothing.
    gc.set_threshold(5000, 2, 5)
    keep_freed_memory()
    return app
