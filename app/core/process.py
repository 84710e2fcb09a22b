"""What a process of the service sets up about itself."""

import ctypes
import gc
import multiprocessing
import os
import sys
import threading
from contextlib import suppress

_M_ARENA_MAX = -8


def exit_with_parent() -> None:
    """Even with a parent that was killed outright."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()


def keep_imports_uncollected() -> None:
    """A full collection stops every thread, for 50 ms if it looks at all that was imported.

    The model's libraries are imported at their first use, so this holds for later imports too.
    """
    module_count = 0

    def freeze(phase: str, collection: dict[str, int]) -> None:
        nonlocal module_count
        if phase == "stop" and collection["generation"] == 2 and module_count < len(sys.modules):
            module_count = len(sys.modules)
            gc.freeze()

    gc.freeze()
    gc.callbacks.append(freeze)


def keep_freed_memory() -> None:
    """After freeing one large block, glibc keeps that much for reuse. For workers.

    Otherwise it hands each batch's arrays back to the kernel, and the next pays for fresh pages.
    """
    bytes(16 * 2**20)


def leave_a_core_free() -> None:
    """For this process and its children. Call it before NumPy is imported.

    Numeric libraries take every core, and their threads spin while they wait for each other. When
    live requests need one of those cores, training then runs tens of times slower.
    """
    threads = str(max((os.cpu_count() or 1) - 1, 1))
    os.environ.setdefault("OMP_NUM_THREADS", threads)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def share_one_heap() -> None:
    """glibc gives each thread a heap and keeps its free space, so each long job would add 50 MB."""
    with suppress(AttributeError):  # other C libraries lack it
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """For the end of a long job. glibc would keep what it freed, which can be 100 MB."""
    with suppress(AttributeError):  # other C libraries lack it
        ctypes.CDLL(None).malloc_trim(0)
