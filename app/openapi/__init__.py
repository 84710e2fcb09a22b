"""Completes FastAPI's OpenAPI document with what holds for every route.

A route's docstring and schemas say what is its own. The modules here say the rest, each once.
"""

from pydantic.json_schema import models_json_schema

from app.core.types import Json
from app.openapi import errors, examples, jobs, overview, wording
from emigauge.schemas.common import Problem, Schema

_SUCCESSES = {"200": "The answer.", "201": "It is stored.", "204": "It is gone."}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string"},
    "description": "Any unique text. For a day, sending the request again with it has no effect "
    "and returns the first result.",
}
_BEARER = {"type": "http", "scheme": "bearer", "description": "An API key."}


def complete(document: Json) -> None:
    components = document["components"]
    components["securitySchemes"] = {"key": _BEARER}
    components["responses"] = errors.shared_responses()
    components["schemas"] = _schemas(components["schemas"])
    document["tags"] = [{"name": name, "description": line} for name, line in overview.TAGS.items()]
    for methods in document["paths"].values():
        for method, operation in methods.items():
            _complete_operation(method, operation)


def _schemas(of_routes: Json) -> Json:
    models: list[type[Schema]] = [Problem, *jobs.RESULTS.values()]
    _, more = models_json_schema(
        [(model, "serialization") for model in models],
        ref_template="#/components/schemas/{model}",
    )
    schemas = more["$defs"] | of_routes
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for name, schema in schemas.items():
        for field, about in schema.get("properties", {}).items():
            about.pop("title", None)
            about["description"] = wording.describe(field, about.get("description"))
            if "contentMediaType" in about:
                about["format"] = "binary"  # what generators take for a file
            if name in ("Job", "JobSummary") and field in examples.JOB:
                about["examples"] = [examples.JOB[field]]
        if name in examples.ANSWERS:
            schema["examples"] = [examples.ANSWERS[name]]
    return dict(sorted((schemas | jobs.typed_jobs(schemas["Job"])).items()))


def _complete_operation(method: str, operation: Json) -> None:
    summary, _, description = operation["description"].replace(". ", ".\n", 1).partition("\n")
    operation["summary"] = summary.rstrip(".").replace("`", "")
    scopes = "".join(f"\n\nNeeds the scope `{way['key'][0]}`." for way in operation["security"])
    operation["description"] = (description.strip() + scopes).strip()
    for parameter in operation.get("parameters", ()):
        _complete_parameter(operation["operationId"], parameter)
    if body := examples.BODIES.get(operation["operationId"]):
        operation["requestBody"]["content"]["application/json"]["example"] = body
    _complete_responses(method, operation)
    # A new key's answer cannot be repeated, as only its hash is kept.
    if method == "post" and operation["security"] and operation["operationId"] != "create_key":
        operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)


def _complete_parameter(operation_id: str, parameter: Json) -> None:
    name, schema = parameter["name"], parameter["schema"]
    if choices := schema.pop("anyOf", None):  # a query has no null: the parameter is left out
        (only,) = (choice for choice in choices if choice != {"type": "null"})
        schema |= only | schema
    for repeated in ("title", "description"):
        schema.pop(repeated, None)
    parameter["description"] = wording.describe(name, parameter.get("description"))
    shown = schema.pop("examples", None)
    # The page sends whatever it is shown, and an optional value would override the file's own.
    if parameter["required"]:
        parameter["example"] = examples.for_parameter(operation_id, name, shown)
    elif shown and not name.endswith("_id"):
        parameter["description"] += f" For example `{shown[0]}`."


def _complete_responses(method: str, operation: Json) -> None:
    responses = operation["responses"]
    responses.pop("422", None)
    for success in _SUCCESSES.keys() & responses:
        responses[success]["description"] = _SUCCESSES[success]
    if "*/*" in (content := responses.get("200", {}).get("content", {})):
        content["application/octet-stream"] = content["*/*"]  # generators skip a wildcard
        content["*/*"] = {"schema": {"description": "A file of any type, which may be JSON."}}
    if "202" in responses:
        responses["202"] = jobs.response(operation["operationId"])
    for status, response in errors.responses_of(method, operation).items():
        responses.setdefault(status, response)
