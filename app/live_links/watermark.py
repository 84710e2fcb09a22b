"""How far the service is behind with what links have sent, so that its delay is not their silence.

Each API process keeps a watermark: the moment up to which it has answered every live write. It
shows the others as the time of a folder, which it can set even on a full disk.
"""

import asyncio
import math
import os
import time
from contextlib import closing, suppress
from itertools import count

from app.core.context import Context
from app.core.files.scratch import Scratch
from app.core.http.admission import unanswered
from app.core.priority import in_thread, is_live

_FOLDER = "watermarks"
_TICK_S = 0.2
_USUAL_S = 0.5  # a watermark is up to two ticks old while all is well
_FROZEN_S = 25  # a process that is further behind may never answer, so silence counts again

_watermarks: dict[Context, float] = {}


async def keep_watermark(ctx: Context) -> None:
    is_live.set(True)
    with closing(Scratch(ctx.settings.data_dir / _FOLDER)) as own:
        for tick in count():
            # What was sent by now has been read from its socket by the end of the tick.
            began_s = time.time()
            await asyncio.sleep(_TICK_S)
            mark_s = _watermarks[ctx] = min([began_s, *unanswered.values()])
            with suppress(OSError):
                await in_thread(os.utime, own.path, (mark_s, mark_s))
                if tick % 5 == 0:
                    await in_thread(own.remove_abandoned)


def own_delay_s(ctx: Context) -> float:
    delay_s = time.time() - _watermarks.get(ctx, math.inf)
    return delay_s if delay_s > _USUAL_S else 0


def delay_s(ctx: Context) -> float:
    """The longest of any API process on this data folder."""
    delays_s = []
    for folder in (ctx.settings.data_dir / _FOLDER).glob("*/"):
        with suppress(FileNotFoundError):
            delays_s.append(time.time() - folder.stat().st_mtime)
    return max((one for one in delays_s if _USUAL_S < one < _FROZEN_S), default=0)
