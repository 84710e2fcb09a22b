"""A running service, with a short way to drive each of its interfaces."""

from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from app.core.context import Context
from app.core.ids import new_id
from app.core.settings import ServiceSettings
from app.history import predictions
from app.registry import serving
from benchmarks.width.inputs import Inputs
from tests.support.link import RAW, TELEMETRY
from tests.support.processes import KEY, Service, Worker, eventually
from tests.support.servers import Redis

DEFAULTS = dict.fromkeys(("api_processes", "drain_s", "min_free_mb"))


class Stage(ExitStack):
    """With `apart`, jobs go through Redis to a separate `emigauge worker`."""

    def __init__(self, folder: Path, inputs: Inputs, browser, *, apart: bool):
        super().__init__()
        self.inputs, self.out, self._browser = inputs, folder / "out", browser
        self._history_count = 0
        with ExitStack() as starting:
            settings = {"broker_url": starting.enter_context(Redis(folder)).url} if apart else {}
            self.service = starting.enter_context(Service(folder, **DEFAULTS, **settings))
            self.client, self.cli = self.service.client, self.service.cli
            if apart:
                starting.enter_context(Worker(folder, **settings))
                eventually(lambda: "down" not in self.service.http.get("/readyz").text)
            self.push(starting.pop_all())

    def get(self, route, **query):
        return self.service.http.get(f"/v1/{route}", params=query).raise_for_status()

    def post(self, route, body=None, **query):
        """The answer, or its job's result. A path is uploaded, and any other body is JSON."""
        with ExitStack() as files:
            sent = {"json": body}
            if isinstance(body, Path):
                sent = {"content": iter(lambda: file.read(2**20), b"")}
                file, query["filename"] = files.enter_context(body.open("rb")), body.name
            response = self.service.http.post(f"/v1/{route}", params=query, **sent)
        if response.status_code != 202:
            return response.raise_for_status().json()
        job = self.service.finished(response)
        assert job["state"] == "succeeded", job["error"]
        return job["result"]

    @cached_property
    def page(self):
        page = self.enter_context(self._browser.new_context(base_url=self.service.url)).new_page()
        page.set_default_timeout(60_000)
        page.goto("/")
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="Assess", exact=True).wait_for()
        return page

    def visit(self, address, until="h1"):
        """Loads a page from nothing."""
        self.page.goto("about:blank")
        self.page.goto(f"/#/{address}")
        self._see(until)

    def submit(self, address, fields, button, until):
        """Loads a page and fills in its form, and returns what sends it and awaits the answer."""
        self.visit(address)
        for name, value in fields.items():
            field = self.page.locator(f"[name={name}]").last
            if isinstance(value, Path):
                field.set_input_files(value)
            elif field.evaluate("field => field.matches('select')"):
                field.select_option(value)
            else:
                field.evaluate("(field, value) => field.value = value", str(value))

        def send():
            self.page.get_by_role("button", name=button, exact=True).dispatch_event("click")
            self._see(until)

        return send

    def _see(self, selector):
        """Checked in every frame, since Playwright's own waiting backs off to half a second."""
        self.page.wait_for_function(
            """(selector) => document.querySelector("main .error") || (
                document.querySelector(`main ${selector}`)
                && [...document.images].every((image) => image.complete))""",
            arg=selector,
        )
        assert not (errors := self.page.locator("main .error").all_inner_texts()), errors

    @cached_property
    def lidar_model(self):
        """Of the default size, but trained briefly, which costs a prediction nothing."""

        def train(bundle):
            dataset_id = self.dataset(self.inputs.lidar_table(4000), "lidar")
            settings = {"steps": 300, "score_unseen_exposures": False}
            self.client.models.train("first", dataset_id, architecture="smooth", settings=settings)
            self.client.models.export("first@1", bundle)

        self.client.models.import_version("lidar", self.inputs.file("lidar-model", train))
        return "lidar@1"

    @cached_property
    def packet_model(self):
        self.client.models.train("hopper", self.dataset(self.inputs.clean_packets(10), "link"))
        return "hopper"

    def dataset(self, path, kind):
        stored = next(self.client.datasets.list(name=path.name), None)
        if stored:
            return stored.id
        return self.client.datasets.create(path, kind, name=path.name).dataset_id

    def fill_history(self, count):
        """With copies of one real assessment, written straight to the database."""
        if count == self._history_count:
            return
        first = self.client.link.assess(self.inputs.capture(4096), **RAW, **TELEMETRY)
        stored = self.client.predictions.get(first.id)
        ctx = Context(
            ServiceSettings(data_dir=self.service.data_dir, database_url=None, files_url=None)
        )
        draft = partial(
            predictions.Draft,
            serving.resolve(ctx, "starter").version_id,
            stored.inputs,
            label=first.interference,
            threat=first.threat,
        )
        ids = (new_id() for _ in range(count - self._history_count - 1))
        drafts = [draft(first.model_copy(update={"id": id})) for id in ids]
        with ctx.db.write() as connection:
            predictions.store(connection, drafts)
        ctx.db.close()
        self._history_count = count
