from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

from emigauge.client.http import Calls, column_pairs, fit_request, path, prefer
from emigauge.client.sources import Source
from emigauge.files import Target
from emigauge.options import ComparisonOptions
from emigauge.schemas.jobs import Job
from emigauge.schemas.records import BulkResult, LearnerComparison, Stored, TablePredictions

Answer = TypeVar("Answer", bound=Stored)


class RecordCalls(Calls, Generic[Answer]):
    """The calls that any table shares with LiDAR records, which are one kind of table."""

    _kind: str
    _answer: type[Answer]

    def predict(
        self, model: str, records: Iterable[Mapping[str, Any]], *, in_worker: bool = False
    ) -> Answer:
        body = {"records": [dict(record) for record in records]}
        request = {"params": {"model": model}, "json": body, "headers": prefer(in_worker)}
        return self._http.call(self._answer, "POST", path(self._kind, "predictions"), **request)

    def predict_batch(
        self,
        model: str,
        source: Source,
        *,
        save_to: Target | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> BulkResult:
        """Predict for every row of a CSV, TSV or XLSX table."""
        params, route = {"model": model, **column_pairs(columns)}, path(self._kind, "batches")
        result = self._http.call(BulkResult, "POST", route, params=params, upload=source)
        if save_to:
            self._http.download(path("predictions", result.id, "files", "results.csv"), save_to)
        return result

    def compare_learners(
        self,
        dataset_id: str,
        *,
        save_to: Target | None = None,
        **options: Unpack[ComparisonOptions],
    ) -> LearnerComparison:
        """`save_to` is a folder for the table and figures."""
        wanted, route = fit_request(dataset_id, options), path(self._kind, "comparisons")
        job = self._http.wait(self._http.call(Job, "POST", route, json=wanted))
        if save_to:
            for name in job.files:
                target = Path(save_to, Path(name).name)
                self._http.download(path("jobs", job.id, "files", name), target)
        return LearnerComparison.model_validate(job.result)


class TableCalls(RecordCalls[TablePredictions]):
    _kind, _answer = "table", TablePredictions
