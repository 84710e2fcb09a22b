"""Sends every example of the OpenAPI document, and checks each answer against it."""

from tests.support.processes import free_port
from tests.support.stock import body_example, operations, validate

UPLOADS = {
    "assess_link": "capture.sigmf",
    "store_capture": "capture.sigmf",
    "start_survey": "capture.sigmf",
    "post_link_capture": "capture.sigmf",
    "post_link_block": "capture.cf32",
    "assess_batch": "link.zip",
    "import_dataset": "link.zip",
    "import_version": "bench.zip",
    "review_flight": "flight.tlog",
    "predict_lidar_batch": "lidar.csv",
    "predict_table_batch": "table.csv",
}
# Accepting these is enough: each is a training, and has tests of its own.
SLOW = ("train_model", "search_hyperparameters", "compare_lidar_learners", "compare_table_learners")
FIRST = ("register_link", "put_radio", "create_webhook", "promote_version", "roll_back_alias")


def send(service, stock, document, operation):
    name, given = operation["operationId"], {"path": {}, "query": {}}
    for parameter in operation.get("parameters", ()):
        if "example" in parameter:
            given[parameter["in"]][parameter["name"]] = parameter["example"]
    files = {"file": UPLOADS[name]} if name in UPLOADS else {}
    if name == "derive_scan_records":
        files = {"reference": "reference.csv", "exposed": "exposed.csv"}
    request = service.http.build_request(
        operation["method"],
        operation["path"].format(**given["path"]),
        params=given["query"],
        json=body_example(document, operation),
        files={part: (file, (stock.folder / file).read_bytes()) for part, file in files.items()},
    )
    response = service.http.send(request, stream=name.startswith("stream_"))
    response.close()
    return response


def test_every_example_works(stocked, stock):
    document = stock.document(stocked)
    found = operations(document)

    def example_of(name, parameter):
        return next(p for p in found[name]["parameters"] if p["name"] == parameter)

    webhook = body_example(document, found["create_webhook"])
    webhook["url"] = f"http://127.0.0.1:{free_port()}/hook"
    deletions = [name for name, operation in found.items() if operation["method"] == "DELETE"]
    for name in [*FIRST, *(name for name in found if name not in (*FIRST, *deletions))]:
        if name == "cancel_job":
            waiting = send(stocked, stock, document, found["train_model"]).json()
            example_of(name, "job_id")["example"] = waiting["id"]
        response = send(stocked, stock, document, found[name])
        assert response.is_success, f"{name}: {response.text}"
        content = found[name]["responses"][str(response.status_code)]["content"]
        media_type = response.headers["content-type"].partition(";")[0]
        assert media_type in content or "*/*" in content, name
        if media_type != "application/json" or "*/*" in content:
            continue
        answer = response.json()
        if name in SLOW:
            stocked.client.jobs.cancel(answer["id"])
        elif response.status_code == 202:
            answer = stocked.finished(response)
            assert answer["state"] == "succeeded", f"{name}: {answer['error']}"
        validate(document, content[media_type]["schema"], answer)
        if name == "create_webhook":
            for other in ("list_webhook_deliveries", "delete_webhook"):
                example_of(other, "webhook_id")["example"] = answer["id"]
        if name == "import_dataset":
            example_of("delete_dataset", "dataset_id")["example"] = answer["result"]["dataset_id"]
    for name in sorted(
        deletions, key=lambda name: name not in ("delete_prediction", "delete_version")
    ):
        response = send(stocked, stock, document, found[name])
        assert response.status_code == 204, f"{name}: {response.text}"
