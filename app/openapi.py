"""The page at /docs, and the little of the OpenAPI document that no route or schema can declare."""

from app.core.types import Json
from emigauge.schemas.common import Problem

DESCRIPTION = """\
What electromagnetic interference is doing to a UAV's data link and LiDAR. It only diagnoses.

**To try it here,** press *Authorize* and paste a key. The first key is `EMIGAUGE_API_KEY`, or else
the file `api-key` in the service's data folder. Then open the first route, choose a capture and
press *Execute*. `emigauge simulate` writes campaigns, LiDAR records and flight logs to upload.
A word in capitals, such as `DATASET_ID`, stands for one of yours.

- Every `/v1` route needs `Authorization: Bearer KEY`, with the scope that the route names.
- An upload is the raw body or the multipart part `file`. Its options go in the query.
- Long work answers `202` with a job. Poll its `Location` until the job has ended.
- Errors are RFC 9457 problem documents. `detail` names the cause and the cure.
"""

SWAGGER_UI = {
    "validatorUrl": None,  # the default sends the document's address to swagger.io
    "tryItOutEnabled": True,
    "displayRequestDuration": True,
    "displayOperationId": True,
    "defaultModelsExpandDepth": 0,
    "defaultModelExpandDepth": 3,
    "showCommonExtensions": False,
}

TAGS = {
    "Link assessments": "Name the interference in a capture, and the margin to lock loss.",
    "Captures": "Store I/Q files, and scan long recordings for events.",
    "Surveys": "Find the free channel at a site, and what a payload adds to the band.",
    "Live links": "Post a radio's telemetry as it comes, and follow the threat.",
    "Flights": "Review the link in a flight log.",
    "LiDAR and tables": "Predict what a field does to a LiDAR, or the label of any table's rows.",
    "Datasets": "Import labelled campaigns to train and to evaluate on.",
    "Models": "Train and tune numbered versions.",
    "Model lifecycle": "Compare versions, move aliases, and carry versions between services.",
    "Predictions": "Every answer that was given, with its inputs and model version.",
    "Reports": "Printable pages for a test record.",
    "Jobs": "Follow, cancel and fetch the results of long work.",
    "Webhooks": "Be called when a link's threat changes or a job ends.",
    "Keys": "Give each caller a key of its own.",
    "Operations": "Health, readiness and metrics.",
}

# For the fields and parameters that mean the same everywhere, and so have no docstring.
_MEANINGS = {
    "alias": "A name that moves between a model's versions, such as `production`.",
    "aliases": "The names, such as `production`, that lead to a version.",
    "architecture": "`fusion`, `mimt-cnn`, `packet`, `smooth` or `stacking`.",
    "capture_id": "A stored capture's id.",
    "cause": "What lies behind the threat: a fading signal, or interference.",
    "class_counts": "How many rows there are of each class.",
    "created_at": "When it was made.",
    "dataset_id": "A dataset's id.",
    "field_v_per_m": "The strength of the interfering field at the LiDAR, in V/m.",
    "findings": "How the upload was read, and what is wrong with it.",
    "flight_id": "A reviewed flight's id.",
    "format": "The file format.",
    "frequency_ghz": "The frequency of the interfering field, in GHz.",
    "id": "Names it in other requests.",
    "interference": "The kind of interferer.",
    "job_id": "A job's id.",
    "key_id": "A key's id, which is not the key itself.",
    "kind": "The kind of data.",
    "model": "The model's name.",
    "name": "Its name.",
    "notes": "What was assumed, and what was left out.",
    "prediction_id": "The `id` of an assessment or of another prediction.",
    "row_count": "How many rows there are.",
    "sample_count": "How many samples there are.",
    "seed": "Decides the split and the initial weights.",
    "settings": "What it was set up with.",
    "state": "How it stands now.",
    "survey_id": "A survey's id.",
    "threat": "How near the link is to losing lock.",
    "type": "What kind of object this is.",
    "version": "The model's version number, from 1.",
    "webhook_id": "A webhook's id.",
}


def complete(document: Json) -> None:
    components = document["components"]
    # The guard checks keys before the body is read, which a security dependency cannot.
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    for schema in components["schemas"].values():
        for name, field in schema.get("properties", {}).items():
            field.pop("title", None)  # /docs would show it in place of the type
            field.setdefault("description", _MEANINGS.get(name))
            if "contentMediaType" in field:
                field["format"] = "binary"  # what generators take for a file
    for methods in document["paths"].values():
        for operation in methods.values():
            for parameter in operation.get("parameters", ()):
                _complete_parameter(parameter)
                if parameter["name"] == "channel":  # which only routes that read a capture have
                    _offer_sigmf_pair(operation)


def _offer_sigmf_pair(operation: Json) -> None:
    """/docs cannot repeat the part `file`."""
    if form := operation.get("requestBody", {}).get("content", {}).get("multipart/form-data"):
        parts = form["schema"]["properties"]
        parts["meta"] = parts["file"] | {"description": "The .sigmf-meta, for a SigMF pair."}


def _complete_parameter(parameter: Json) -> None:
    name, schema = parameter["name"], parameter["schema"]
    parameter.setdefault("description", _MEANINGS.get(name))
    if choices := schema.pop("anyOf", None):  # a query has no null: the parameter is left out
        schema |= choices[0] | schema
    for repeated in ("title", "description"):
        schema.pop(repeated, None)
    if parameter.get("required"):  # /docs fills in a parameter's example, and not its schema's
        parameter["example"] = schema.pop("examples", [name.upper()])[0]
