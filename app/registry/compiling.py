"""Has the link models' loops compiled in a process of their own, as the service starts.

That takes seconds, once after each installation. An API process that did it itself would also keep
the compiler's 100 MB for good. Assessments wait for it, so it runs at their priority.
"""

import fcntl
import multiprocessing
import os
import signal
import threading

from app.core.context import Context
from app.core.process import exit_with_parent


def start(ctx: Context) -> None:
    held = _lock(ctx, fcntl.LOCK_SH)
    compiler = multiprocessing.get_context("spawn").Process(target=_compile, daemon=True)
    compiler.start()

    def finish() -> None:
        compiler.join()
        os.close(held)

    threading.Thread(target=finish, daemon=True).start()


def wait(ctx: Context) -> None:
    os.close(_lock(ctx, fcntl.LOCK_EX))


def _lock(ctx: Context, how: int) -> int:
    held = os.open(ctx.settings.data_dir / "compiling.lock", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(held, how)
    return held


def _compile() -> None:
    exit_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    import numpy as np

    from ml.dsp.meter import Meter
    from ml.dsp.structure import WINDOW_SAMPLES, measure_structure
    from ml.link.fusion.posterior import compile_posterior
    from ml.spectrum.boxes import find_boxes
    from ml.spectrum.bursts import BINS

    measure_structure(np.zeros((1, WINDOW_SAMPLES), np.complex64))
    Meter(0.25)
    compile_posterior()
    find_boxes(np.ones((1, BINS), np.float32), np.ones(BINS, np.float32))
