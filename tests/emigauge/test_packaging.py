"""The product as it is shipped: the wheel, and the Compose file."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.link import jammed
from tests.support.processes import Service
from tests.support.servers import program

ROOT = Path(__file__).parents[2]


def test_the_wheel_works_beside_users_files_of_the_same_names(tmp_path, campaign_zip, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv = tmp_path / "venv"
    for command in (
        ["build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT],
        ["venv", "--without-pip", venv],
    ):
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
    install = [
        "pip",
        "--python",
        venv / "bin/python",
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    # It borrows this environment's libraries, but not the link to the checkout among them.
    (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    for name in ("app", "ml", "workers", "migrations"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a decoy was imported')")

    with Service(tmp_path, program=[venv / "bin/emigauge"], cwd=tmp_path) as service:
        service.client.models.train("m", service.client.datasets.create(campaign_zip).dataset_id)
        for model in ("m", "starter"):
            answer = service.client.link.assess(jammed(), model=model, sample_rate_hz=20e6)
            assert answer.interference == "cw"
        for page in ("/docs", "/sign-in"):
            assert service.http.get(page).is_success
    client = "from emigauge import Client; import emigauge.bridge; print(Client.__name__)"
    assert subprocess.check_output([venv / "bin/python", "-c", client], cwd=tmp_path) == b"Client\n"


def test_compose_has_no_default_secret_and_publishes_only_the_api():
    secrets = dict.fromkeys(("EMIGAUGE_API_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD"), "secret")

    def config(given):
        command = [
            program("docker-compose"),
            "--env-file",
            os.devnull,
            "config",
            "--format",
            "json",
        ]
        return subprocess.run(command, cwd=ROOT, env=given, capture_output=True)

    for left_out in secrets:
        assert left_out.encode() in config({**secrets, left_out: ""}).stderr
    services = json.loads(config(secrets).stdout)["services"]
    assert set(services) == {"api", "training-worker", "inference-worker", "postgres", "redis"}
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
