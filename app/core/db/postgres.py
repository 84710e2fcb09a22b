"""A frozen PostgreSQL's kernel still acknowledges every packet, so no TCP timeout notices it."""

from typing import Any

import psycopg
from sqlalchemy import Engine, event


def limit_waits(engine: Engine, limit_s: float) -> None:
    class BoundedWaitConnection(psycopg.Connection[Any]):
        def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
            try:
                return super().wait(gen, interval, timeout or limit_s)
            except psycopg.OperationalError:
                if self.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                    self.close()  # its answer may yet come, and be taken for the next one's
                raise

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> BoundedWaitConnection:
        return BoundedWaitConnection.connect(*arguments, **options)
