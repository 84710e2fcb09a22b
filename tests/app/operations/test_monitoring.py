"""The metrics, and the rules and dashboard that are shipped for them."""

import json
import re
import subprocess
from collections import deque
from pathlib import Path
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from app.operations import storage
from tests.support.processes import Service
from tests.support.servers import program

MONITORING = Path(__file__).parents[3] / "monitoring"
PANELS = json.loads((MONITORING / "grafana.json").read_bytes())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_metrics_hold_each_link_and_all_that_the_rules_and_panels_use(service):
    links = service.client.links
    links.register("watched", radio="sik", stale_after_s=3600)
    links.register("never-heard")
    links.post("watched", [{"radio_status": {"rssi": 152, "noise": 38}}])
    text = service.client.service.metrics()
    promtool("check", "metrics", text=text)
    samples = [one for family in text_string_to_metric_families(text) for one in family.samples]

    def of(link):
        own = [one for one in samples if one.labels.get("link") == link and one.value]
        return {one.labels.get("threat", one.name): one.value for one in own}

    assert of("never-heard") == {"stale": 1}
    watched = of("watched")
    assert watched["emigauge_link_rssi_dbm"] - watched["emigauge_link_noise_dbm"] == 60
    assert {"stable", "emigauge_link_fade_margin_db", "emigauge_link_age_seconds"} < set(watched)
    used = re.findall(r"emigauge_\w+", " ".join(QUERIES) + (MONITORING / "alerts.yml").read_text())
    assert [name for name in used if name not in text] == []


def test_the_rules_fire_as_they_should_and_the_panels_are_valid(tmp_path):
    promtool("test", "rules", Path(__file__).with_name("alert_cases.yml"))
    rules = [{"record": f"panel_{i}", "expr": query} for i, query in enumerate(QUERIES)]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", MONITORING / "alerts.yml", tmp_path / "panels.yml")


def test_space_lasts_by_the_rate_since_the_last_clear_out(ctx, monkeypatch):
    now_s, reserve_bytes = 5000, ctx.settings.min_free_mb * 2**20
    monkeypatch.setattr(storage, "time", SimpleNamespace(monotonic=lambda: now_s))
    monkeypatch.setattr(ctx, "free_bytes", lambda: reserve_bytes + 3000)
    assert storage.storage(ctx).lasts_s is None
    storage._history[ctx] = deque([(now_s - 900, 0), (now_s - 600, reserve_bytes + 4000)])
    assert storage.storage(ctx).lasts_s == 1800
    storage._history[ctx] = deque([(now_s - 15, reserve_bytes + 3100)])  # one upload just now
    assert storage.storage(ctx).lasts_s > 3600


def test_a_second_service_does_not_hide_the_first(service, tmp_path):
    with Service(tmp_path, data_dir=service.data_dir):
        pass
    status = service.cli("status").stdout
    assert service.url in status and "of space is left" in status
