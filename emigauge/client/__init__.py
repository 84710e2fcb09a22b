"""A typed client for the whole API."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from emigauge import home
from emigauge.client.errors import ApiError, JobError, UnreachableError
from emigauge.client.http import Http
from emigauge.client.local import private_service
from emigauge.files import Target
from emigauge.progress import Bars

if TYPE_CHECKING:
    from emigauge.client.assessments import AssessmentCalls
    from emigauge.client.captures import CaptureCalls
    from emigauge.client.datasets import DatasetCalls
    from emigauge.client.flights import FlightCalls
    from emigauge.client.jobs import JobCalls
    from emigauge.client.keys import KeyCalls
    from emigauge.client.lidar import LidarCalls
    from emigauge.client.live_links import LiveLinkCalls
    from emigauge.client.models import ModelCalls
    from emigauge.client.predictions import PredictionCalls
    from emigauge.client.radios import RadioCalls
    from emigauge.client.reports import ReportCalls
    from emigauge.client.service import ServiceCalls
    from emigauge.client.surveys import SurveyCalls
    from emigauge.client.table import TableCalls
    from emigauge.client.webhooks import WebhookCalls

__all__ = ["ApiError", "Client", "JobError", "UnreachableError"]

_MODULES = {"link": "assessments", "links": "live_links"}


class Client:
    """With no arguments it reads EMIGAUGE_URL and EMIGAUGE_API_KEY, or finds the local service.

    A call that starts a job waits for it and returns its result. With `progress`, uploads and jobs
    show a bar where standard error is a terminal.
    """

    captures: "CaptureCalls"
    datasets: "DatasetCalls"
    flights: "FlightCalls"
    jobs: "JobCalls"
    keys: "KeyCalls"
    lidar: "LidarCalls"
    link: "AssessmentCalls"
    links: "LiveLinkCalls"
    models: "ModelCalls"
    predictions: "PredictionCalls"
    radios: "RadioCalls"
    reports: "ReportCalls"
    service: "ServiceCalls"
    surveys: "SurveyCalls"
    table: "TableCalls"
    webhooks: "WebhookCalls"

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        data_dir: Target | None = None,
        timeout_s: float = 120,
        retries: int = 5,
        progress: bool = False,
    ) -> None:
        folder = home.find_data_dir(data_dir)
        url = url or home.find_url(folder)
        self.http = Http(
            url, lambda: api_key or home.find_key(folder, url), timeout_s, retries, Bars(progress)
        )

    @classmethod
    @contextmanager
    def local(cls, data_dir: Target | None = None, *, progress: bool = False) -> Iterator[Self]:
        """A client of a private service, which runs until the `with` block or this process ends.

        Its data is deleted then, unless `data_dir` names a folder to keep it in.
        """
        with private_service(data_dir) as (url, key), cls(url, key, progress=progress) as client:
            yield client

    if not TYPE_CHECKING:  # so that a misspelt group stays a type error

        def __getattr__(self, name: str) -> Any:
            """Importing every group's schemas would make a simple command a fifth slower."""
            if name not in Client.__annotations__:
                raise AttributeError(f"A client has no {name!r}.")
            module = import_module(f"{__name__}.{_MODULES.get(name, name)}")
            calls = self.__dict__[name] = getattr(module, Client.__annotations__[name])(self.http)
            return calls

    def close(self) -> None:
        self.http.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
