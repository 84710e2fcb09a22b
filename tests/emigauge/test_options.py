"""The client's options are those of the API, by name and by type."""

from collections.abc import Mapping
from datetime import datetime
from inspect import Parameter, getmembers, isfunction, signature
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, Unpack, get_args, get_origin, get_type_hints

import pytest

from emigauge import Client
from emigauge.schemas import (
    assessments,
    captures,
    common,
    datasets,
    flights,
    immunity,
    jobs,
    lidar,
    lifecycle,
    listening,
    live_links,
    models,
    pictures,
    predictions,
    records,
    surveys,
    tuning,
)

SCHEMAS = {
    "captures.create": common.CaptureQuery,
    "captures.list": common.Paging,
    "captures.scan": captures.ScanQuery,
    "datasets.create": datasets.DatasetImport,
    "datasets.immunity": immunity.ImmunityQuery,
    "datasets.list": datasets.DatasetFilter,
    "flights.compare": flights.FlightTags,
    "flights.list": flights.FlightQuery,
    "flights.review": flights.FlightUpload,
    "flights.review_again": flights.ReviewOptions,
    "flights.review_many": flights.FlightUpload,
    "flights.tag": flights.FlightTags,
    "jobs.list": jobs.JobFilter,
    "keys.list": common.Paging,
    "lidar.compare_learners": records.ComparisonRequest,
    "lidar.records_from_scans": lidar.ScanQuery,
    "lidar.safe_fields": lidar.SafeFieldQuery,
    "link.assess": assessments.AssessmentQuery,
    "link.assess_batch": assessments.BatchQuery,
    "links.create": live_links.NewLink,
    "links.events": live_links.EventFilter,
    "links.post_block": listening.BlockQuery,
    "links.post_capture": common.CaptureQuery,
    "links.register": live_links.LinkSettings,
    "links.samples": live_links.SampleFilter,
    "models.list": models.ModelFilter,
    "models.promote": lifecycle.NewPromotion,
    "models.promotions": common.Paging,
    "models.roll_back": lifecycle.Rollback,
    "models.train": models.Training,
    "models.tune": tuning.Search,
    "models.versions": models.VersionFilter,
    "predictions.export": predictions.PredictionFilter,
    "predictions.list": predictions.PredictionFilter,
    "predictions.picture": pictures.PictureQuery,
    "reports.dataset": immunity.ImmunityQuery,
    "surveys.create": surveys.SurveyQuery,
    "surveys.list": surveys.SurveyFilter,
    "table.compare_learners": records.ComparisonRequest,
}
SPELT_OTHERWISE = {"column", "format"}  # as `columns`, and by the ending of `save_to`

with Client("http://127.0.0.1:1", "unused") as client:
    METHODS = {
        f"{group}.{name}": method
        for group in Client.__annotations__
        for name, method in getmembers(type(getattr(client, group)), isfunction)
        if not name.startswith("_")
    }


def bundle_of(method):
    for parameter in signature(method).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            assert get_origin(parameter.annotation) is Unpack, method
            return get_type_hints(*get_args(parameter.annotation))
    return {}


def alternatives(hint):
    """Without None, and with a time as the text that it is sent as."""
    origin = get_origin(hint)
    if origin is Annotated:
        return alternatives(get_args(hint)[0])
    if origin in (Union, UnionType):
        return set().union(*map(alternatives, get_args(hint)))
    if origin is Literal:
        return set(get_args(hint))
    return {{datetime: str, Mapping: dict}.get(origin or hint, origin or hint)} - {NoneType}


def test_every_call_with_open_options_has_a_schema():
    assert {name for name, method in METHODS.items() if bundle_of(method)} <= set(SCHEMAS)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_call_takes_what_its_schema_takes(name):
    fields, bundle = SCHEMAS[name].model_fields, bundle_of(METHODS[name])
    taken = {p.name: p.annotation for p in signature(METHODS[name]).parameters.values()} | bundle
    assert set(bundle) <= set(fields)
    for option in set(fields) - SPELT_OTHERWISE:
        assert alternatives(taken[option]) == alternatives(fields[option].annotation), option
