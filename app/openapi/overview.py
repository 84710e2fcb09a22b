"""The top of the page at /docs: its introduction, its sections in order, and its settings."""

DESCRIPTION = """\
What electromagnetic interference is doing to a UAV's data link and LiDAR. It only diagnoses.

**To try it here,** press *Authorize* and paste a key. The first key is `EMIGAUGE_API_KEY`, or else
the file `api-key` in the service's data folder. Then open the first route, choose a capture and
press *Execute*. `emigauge simulate` writes campaigns, LiDAR records and flight logs to upload.
An id in capitals, such as `DATASET_ID`, stands for one of yours.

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
