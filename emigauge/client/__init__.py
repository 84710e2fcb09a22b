"""A typed client for the whole API."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from emigauge import home
from emigauge.client.errors import ApiError, JobError, UnreachableError
from emigauge.client.http import Http
from emigauge.progress import Bars

if TYPE_CHECKING:
    from emigauge.client.captures import Captures
    from emigauge.client.datasets import Datasets
    from emigauge.client.flights import Flights
    from emigauge.client.jobs import Jobs
    from emigauge.client.keys import Keys
    from emigauge.client.lidar import Lidar
    from emigauge.client.link import Link
    from emigauge.client.links import Links
    from emigauge.client.models import Models
    from emigauge.client.predictions import Predictions
    from emigauge.client.radios import Radios
    from emigauge.client.reports import Reports
    from emigauge.client.service import Service
    from emigauge.client.table import Table
    from emigauge.client.webhooks import Webhooks

__all__ = ["ApiError", "Client", "JobError", "UnreachableError"]


class Client:
    """With no arguments it reads EMIGAUGE_URL and EMIGAUGE_API_KEY, or finds the local service.

    A call that starts a job waits for it and returns its result. With `progress`, uploads and jobs
    show a bar where standard error is a terminal.
    """

    captures: "Captures"
    datasets: "Datasets"
    flights: "Flights"
    jobs: "Jobs"
    keys: "Keys"
    lidar: "Lidar"
    link: "Link"
    links: "Links"
    models: "Models"
    predictions: "Predictions"
    radios: "Radios"
    reports: "Reports"
    service: "Service"
    table: "Table"
    webhooks: "Webhooks"

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        data_dir: str | os.PathLike[str] | None = None,
        timeout_s: float = 120,
        retries: int = 5,
        progress: bool = False,
    ) -> None:
        folder = home.find_data_dir(data_dir)
        url = url or home.find_url(folder)
        self.http = Http(
            url, lambda: api_key or home.find_key(folder, url), timeout_s, retries, Bars(progress)
        )

    if not TYPE_CHECKING:  # so that a misspelt group stays a type error

        def __getattr__(self, name: str) -> Any:
            """Importing every group's schemas would take longer than most commands do."""
            if name not in Client.__annotations__:
                raise AttributeError(f"A client has no {name!r}.")
            module = import_module(f"{__name__}.{name}")
            calls = self.__dict__[name] = getattr(module, Client.__annotations__[name])(self.http)
            return calls

    def close(self) -> None:
        self.http.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
