"""Requests that are safe to retry, and the base of every group of calls."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import quote, urlsplit

import httpx
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from emigauge.client.errors import ApiError, JobError, UnreachableError, UsageError
from emigauge.client.sources import Source, opened
from emigauge.files import Target, replacing
from emigauge.home import LOOPBACK
from emigauge.options import FitOptions
from emigauge.progress import Bars
from emigauge.schemas.common import Page
from emigauge.schemas.jobs import Job

Answer = TypeVar("Answer")
Params = Mapping[str, Any]

_RETRY_STATUSES = (408, 429, 502, 503, 504)
_CHUNK_BYTES = 1024 * 1024
_MAX_POLL_S = 0.5


def path(*parts: str) -> str:
    """A route under /v1, with each part kept as one segment whatever it holds."""
    if not all(parts):
        raise UsageError("An id or a name is empty.")
    return "/v1/" + "/".join(quote(str(part), safe="").replace(".", "%2E") for part in parts)


def prefer(in_worker: bool) -> dict[str, str]:
    return {"Prefer": "respond-async"} if in_worker else {}


def fit_request(dataset_id: str, options: FitOptions) -> dict[str, Any]:
    return {"dataset_id": dataset_id, **options, "settings": options.get("settings") or {}}


def column_pairs(columns: Mapping[str, str] | None) -> dict[str, list[str]]:
    """A mapping from meaning to header, as the query spells it."""
    return {"column": [f"{meaning}={header}" for meaning, header in (columns or {}).items()]}


class Http:
    def __init__(
        self, url: str, find_key: Callable[[], str], timeout_s: float, retries: int, bars: Bars
    ) -> None:
        try:
            address = urlsplit(url)
            if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
                raise ValueError(url)
        except ValueError:
            raise UsageError(f"{url!r} is no URL such as http://127.0.0.1:8000.") from None
        self.url, self.retries, self.bars = url.rstrip("/"), retries, bars
        self._find_key, self._timeout_s = find_key, timeout_s
        self.session = httpx.Client(
            # Loading certificates takes longer than a request.
            verify=address.scheme == "https" and httpx.create_ssl_context(),
            trust_env=address.hostname not in LOOPBACK,  # a proxy cannot reach this machine's own
        )
        self._take_key()

    def request(
        self,
        method: str,
        route: str,
        *,
        params: Params | None = None,
        json: Any = None,
        files: Any = None,
        upload: "Source | None" = None,
        headers: Mapping[str, str] | None = None,
        stream: bool = False,
        accept: int | None = None,
        silence_s: float | None = None,
    ) -> httpx.Response:
        """Parameters that are None are left out. Every attempt carries the same Idempotency-Key.

        `accept` is a status to return rather than raise, and `silence_s` replaces the timeout.
        """
        query = {name: value for name, value in (params or {}).items() if value is not None}
        headers = dict(headers or {})
        if method == "POST":
            headers.setdefault("Idempotency-Key", uuid.uuid4().hex)
        timeout = httpx.Timeout(silence_s or self._timeout_s, connect=5)
        common = {"params": query, "headers": headers, "files": files, "timeout": timeout}
        build = partial(self.session.build_request, method, self.url + route, **common)
        if upload is None:
            if json is not None:
                headers["Content-Type"] = "application/json"
                build = partial(build, content=to_json(json, fallback=_plain))
            return self._send(build, stream, accept)
        with opened(upload, query) as file, closing(self.bars):
            size_bytes = file.seek(0, os.SEEK_END)
            headers["Content-Length"] = str(size_bytes)
            headers["Content-Type"] = "application/octet-stream"
            return self._send(lambda: build(content=self._chunks(file, size_bytes)), stream, accept)

    def call(self, answer: type[Answer], method: str, route: str, **request: Any) -> Answer:
        """Where the service answers with a job, this waits for it, unless a `Job` is wanted."""
        response = self.request(method, route, **request)
        if response.status_code == 202 and answer is not Job:
            return adapter(answer).validate_python(self.wait(_parse(Job, response)).result)
        return _parse(answer, response)

    def wait(self, job: Job) -> Job:
        """Poll until the job has succeeded. Raises `JobError` where it ends otherwise.

        A job outlives a restart of the service, so an outage of up to the timeout is sat out.
        """
        began_s = heard_s = time.monotonic()
        try:
            while not job.is_finished:
                self.bars.update(job.progress, job.stage or job.state)
                time.sleep(min(0.01 + (time.monotonic() - began_s) / 20, _MAX_POLL_S))
                try:
                    job, heard_s = self.call(Job, "GET", path("jobs", job.id)), time.monotonic()
                except (ApiError, UnreachableError) as error:
                    if not error.is_outage or time.monotonic() - heard_s > self._timeout_s:
                        raise
        except (KeyboardInterrupt, ApiError, UnreachableError) as error:
            error.add_note(
                f"The job goes on. To wait: emigauge show job {job.id} --wait\n"
                f"To end it: emigauge cancel {job.id}"
            )
            raise
        finally:
            self.bars.close()
        if job.state != "succeeded":
            raise JobError(job)
        return job

    def pages(self, item: type[Answer], route: str, params: Params) -> Iterator[Answer]:
        """Every item of a listing, fetched a page at a time."""
        query = {"limit": 200, **params}
        while True:
            page = self.call(Page[item], "GET", route, params=query)  # type: ignore[valid-type]
            yield from page.items
            if not page.next_cursor:
                return
            query["cursor"] = page.next_cursor

    def download(self, route: str, target: Target, params: Params | None = None) -> Path:
        attempt = 0
        while True:
            try:
                response = self.request("GET", route, params=params, stream=True)
                with closing(response), replacing(target) as file:
                    file.writelines(response.iter_bytes())
                return Path(target)
            except httpx.TransportError as error:
                if (attempt := attempt + 1) > self.retries:
                    raise self._unreachable(error) from error

    def _take_key(self) -> bool:
        """Whether there was no key so far, and one is found now."""
        if "Authorization" in self.session.headers or not (key := self._find_key().strip()):
            return False
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key has a character that no key has. Copy it again.")
        self.session.headers["Authorization"] = f"Bearer {key}"
        return True

    def _chunks(self, file: IO[bytes], size_bytes: int) -> Iterator[bytes]:
        """A log that is still being written is sent as far as it had got."""
        file.seek(0)
        while chunk := file.read(min(_CHUNK_BYTES, size_bytes - file.tell())):
            yield chunk
            if size_bytes > _CHUNK_BYTES:
                self.bars.update(file.tell() / size_bytes, f"uploading {size_bytes / 1e6:.0f} MB")

    def _send(
        self, build: Callable[[], httpx.Request], stream: bool, accept: int | None
    ) -> httpx.Response:
        attempt, may_have_run = 0, False
        while True:
            pause_s = min(0.1 * 2**attempt, 5)
            try:
                response = self.session.send(request := build(), stream=stream)
            except httpx.TransportError as error:
                if attempt == self.retries:
                    raise self._unreachable(error) from error
                may_have_run |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                status = response.status_code
                was_deleted = may_have_run and request.method == "DELETE" and status == 404
                if response.is_success or status == accept or was_deleted:
                    return response
                response.read()
                # On its first start, the service may have made its key after this client looked.
                if status == 401 and self._take_key():
                    continue
                if attempt == self.retries or status not in _RETRY_STATUSES:
                    raise _refusal(response)
                if (wait := response.headers.get("retry-after", "")).isdecimal():
                    pause_s = max(pause_s, min(int(wait), self._timeout_s))
            time.sleep(pause_s)
            attempt += 1

    def _unreachable(self, error: httpx.TransportError) -> UnreachableError:
        return UnreachableError(
            f"No answer from {self.url} ({str(error) or type(error).__name__}). "
            "Start it with `emigauge serve`, or give the right URL."
        )


adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _parse(answer: type[Answer], response: httpx.Response) -> Answer:
    try:
        return adapter(answer).validate_json(response.content)
    except ValidationError as error:
        raise _refusal(response) from error


def _refusal(response: httpx.Response) -> ApiError:
    if response.headers.get("content-type") == "application/problem+json":
        problem = response.json()
        if "code" in problem:
            code, detail, field = map(problem.get, ("code", "detail", "field"))
            return ApiError(response.status_code, code, detail, field)
    return ApiError(
        response.status_code,
        "http",
        f"The answer from {response.url.netloc.decode()} ({response.status_code} "
        f"{response.reason_phrase}) is not emigauge's. Check the URL, and any proxy before it.",
    )


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, and mappings that are no dict."""
    return dict(value) if isinstance(value, Mapping) else value.tolist()


class Calls:
    def __init__(self, http: Http) -> None:
        self._http = http
