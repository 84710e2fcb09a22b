import os
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from emigauge.client.http import Calls, path
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import Period, RecordingOptions, ScanOptions
from emigauge.schemas.captures import Capture, Scan
from emigauge.schemas.jobs import JobSummary


class CaptureCalls(Calls):
    def create(self, source: Source, **options: Unpack[RecordingOptions]) -> Capture:
        """Store a file, either file of a SigMF pair, bytes or a complex array."""
        return self._http.call(Capture, "POST", path("captures"), params=options, upload=source)

    def list(self, **filters: Unpack[Period]) -> Iterator[Capture]:
        return self._http.pages(Capture, path("captures"), filters)

    def get(self, capture_id: str) -> Capture:
        return self._http.call(Capture, "GET", path("captures", capture_id))

    def download(self, capture_id: str, target: Target, *, as_sigmf: bool = False) -> Path:
        """Save the file as it was sent, or as a SigMF pair, whose metadata's path is returned."""
        if not as_sigmf:
            return self._http.download(path("captures", capture_id, "content"), target)
        stem = os.fspath(target).removesuffix(".sigmf-meta").removesuffix(".sigmf-data")
        self._http.download(path("captures", capture_id, "sigmf-data"), f"{stem}.sigmf-data")
        return self._http.download(path("captures", capture_id, "sigmf-meta"), f"{stem}.sigmf-meta")

    def spectrogram(
        self, capture_id: str, target: Target, start_s: float = 0, end_s: float | None = None
    ) -> Path:
        """Save a stretch of it as a PNG without axes."""
        route = path("captures", capture_id, "spectrogram.png")
        return self._http.download(route, target, params={"start_s": start_s, "end_s": end_s})

    def delete(self, capture_id: str) -> None:
        self._http.request("DELETE", path("captures", capture_id))

    def scan(self, capture_id: str, **query: Unpack[ScanOptions]) -> Scan:
        return self._http.call(Scan, "POST", path("captures", capture_id, "scans"), params=query)

    def scans(self, capture_id: str) -> Iterator[JobSummary]:
        return self._http.pages(JobSummary, path("captures", capture_id, "scans"), {})

    def save_scan(self, scan: Scan, folder: Target, *, with_samples: bool = False) -> Path:
        """Save the CSV, the overview and the annotations, and on request the samples for those."""
        folder = Path(folder)
        for name in ("events.csv", "events.sigmf-meta", "overview.png"):
            self._http.download(path("jobs", scan.job_id, "files", name), folder / name)
        if with_samples:
            route = path("captures", scan.capture_id, "sigmf-data")
            self._http.download(route, folder / "events.sigmf-data")
        return folder
