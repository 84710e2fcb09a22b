from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from emigauge.client.http import Calls, path
from emigauge.files import Target
from emigauge.options import JobFilters
from emigauge.schemas.jobs import Job, JobSummary


class JobCalls(Calls):
    def list(self, **filters: Unpack[JobFilters]) -> Iterator[JobSummary]:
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
