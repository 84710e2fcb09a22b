"""Every command that calls a service. The full package adds its own."""

from emigauge.cli import (
    assess,
    bridge,
    captures,
    datasets,
    flights,
    lidar,
    listen,
    live_links,
    models,
    operations,
    predictions,
    records,
    surveys,
)
from emigauge.cli.parser import Command, Commands
from emigauge.cli.session import calling, saving

_VERSION = "NAME[@3|@ALIAS]"
_LIDAR: dict[str, Command] = {
    **records.commands("lidar"),
    "map": lidar.show_map,
    "predict": lidar.predict,
    "route": lidar.route,
    "safe-fields": lidar.safe_fields,
    "scans": lidar.scans,
    "scene": saving(lambda c: c.datasets.scene, "Draw a dataset's worst scan over the quiet one."),
}
_TABLE: dict[str, Command] = {**records.commands("table"), "predict": records.predict_row}
_LIST: dict[str, Command] = {
    "captures": captures.list_captures,
    "datasets": datasets.list_datasets,
    "events": live_links.list_events,
    "flights": flights.list_flights,
    "jobs": operations.list_jobs,
    "keys": operations.list_keys,
    "links": live_links.list_links,
    "models": models.list_models,
    "plans": surveys.list_plans,
    "predictions": predictions.list_predictions,
    "promotions": models.list_promotions,
    "radios": live_links.list_radios,
    "samples": live_links.list_samples,
    "scans": captures.list_scans,
    "surveys": surveys.list_surveys,
    "versions": models.list_versions,
    "webhooks": operations.list_webhooks,
}
_SHOW: dict[str, Command] = {
    "aliases": models.show_aliases,
    "capture": captures.show_capture,
    "dataset": datasets.show_dataset,
    "fleet": flights.compare_flights,
    "flight": flights.show_flight,
    "job": operations.show_job,
    "link": calling(lambda c: c.links.get, "Show a live link's settings and state.", "NAME"),
    "model": models.show_model,
    "prediction": predictions.show_prediction,
    "radio": calling(lambda c: c.radios.get, "Show a radio profile.", "NAME"),
    "state": live_links.show_state,
    "survey": surveys.show_survey,
    "webhook": operations.show_webhook,
}
_ADD: dict[str, Command] = {
    "key": operations.add_key,
    "link": live_links.add_link,
    "radio": live_links.add_radio,
    "webhook": operations.add_webhook,
}
_DELETE: dict[str, Command] = {
    "capture": calling(lambda c: c.captures.delete, "Delete a capture."),
    "dataset": calling(lambda c: c.datasets.delete, "Delete a dataset."),
    "flight": calling(lambda c: c.flights.delete, "Delete a flight's review and its log."),
    "job": calling(lambda c: c.jobs.delete, "Delete a job that has ended."),
    "key": calling(lambda c: c.keys.revoke, "Revoke a key."),
    "link": calling(lambda c: c.links.delete, "Delete a live link with its history.", "NAME"),
    "model": calling(
        lambda c: c.models.delete, "Delete one version, or with a bare name, all of them.", _VERSION
    ),
    "prediction": calling(lambda c: c.predictions.delete, "Delete a prediction."),
    "radio": calling(lambda c: c.radios.delete, "Delete a radio profile of your own.", "NAME"),
    "survey": calling(lambda c: c.surveys.delete, "Delete a survey."),
    "webhook": calling(lambda c: c.webhooks.delete, "Delete a webhook."),
}
_REPORT: dict[str, Command] = {
    "dataset": datasets.report,
    "flight": saving(lambda c: c.reports.flight, "Report a flight's findings, track and events."),
    "model": saving(
        lambda c: c.reports.version, "Report a version's scores and figures.", _VERSION
    ),
    "survey": saving(lambda c: c.reports.survey, "Report a survey's channels and emitters."),
}

COMMANDS: Commands = {
    "status": operations.status,
    "assess": assess.assess,
    "batch": assess.batch,
    "store": captures.store,
    "scan": captures.scan,
    "survey": surveys.survey,
    "picture": predictions.picture,
    "flight": flights.review_flight,
    "review": flights.review_again,
    "tag": flights.tag_flight,
    "lidar": ("Predict what a field does to a LiDAR.", _LIDAR),
    "table": ("Predict the label of any numeric table's rows.", _TABLE),
    "bridge": bridge.bridge,
    "listen": listen.listen,
    "post": live_links.post,
    "follow": live_links.follow,
    "import": datasets.import_dataset,
    "susceptibility": datasets.show_susceptibility,
    "train": models.train,
    "tune": models.tune,
    "evaluate": models.evaluate,
    "promote": models.promote,
    "rollback": models.rollback,
    "export-model": saving(lambda c: c.models.export, "Save a version as one file.", _VERSION),
    "import-model": models.import_model,
    "list": ("List what the service holds, newest first.", _LIST),
    "show": ("Show one stored thing in full.", _SHOW),
    "add": ("Add a key, a live link, a radio profile or a webhook.", _ADD),
    "delete": ("Delete a stored thing that nothing depends on.", _DELETE),
    "cancel": operations.cancel,
    "report": ("Save a printable report as one HTML file.", _REPORT),
}
