from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emigauge.client.http import Calls, path
from emigauge.files import Target
from emigauge.schemas.jobs import Job, JobSummary


class Jobs(Calls):
    def list(self, **filters: Any) -> Iterator[JobSummary]:
        """Filters: `kind`, `state`, `since`, `until`."""
        return self._http.pages(JobSummary, path("jobs"), filters)

    def get(self, job_id: str) -> Job:
        return self._http.call(Job, "GET", path("jobs", job_id))

    def wait(self, job_id: str) -> Job:
        return self._http.wait(self.get(job_id))

    def cancel(self, job_id: str) -> Job:
        return self._http.call(Job, "POST", path("jobs", job_id, "cancel"))

    def download(self, job_id: str, name: str, target: Target) -> Path:
        return self._http.download(path("jobs", job_id, "files", name), target)

    def delete(self, job_id: str) -> None:
        self._http.request("DELETE", path("jobs", job_id))
