import threading

import pytest

from app.core.batching import Batcher


def test_items_that_wait_share_a_batch_and_one_bad_item_fails_alone():
    batches, started, release = [], threading.Event(), threading.Event()

    def process(ctx, items):
        batches.append(items)
        started.set()
        release.wait()
        return [12 // item for item in items]

    batcher = Batcher(process)
    first = batcher.submit(None, 1)
    started.wait()
    good, bad, last = (batcher.submit(None, item) for item in (2, 0, 3))
    release.set()
    assert [future.result(10) for future in (first, good, last)] == [12, 6, 4]
    with pytest.raises(ZeroDivisionError):
        bad.result(10)
    assert batches[:2] == [[1], [2, 0, 3]]
    # The crowd does not come back, and the next caller is not left waiting for it.
    assert batcher.submit(None, 4).result(10) == 3
