import threading

from app.core.broker import Broker
from app.core.context import Context
from app.core.settings import ServiceSettings
from app.operations.startup import prepare
from tests.support.processes import eventually
from tests.support.servers import Redis
from workers.runner import Runner
from workers.worker import working


def test_a_stopped_worker_passes_a_message_on_and_takes_no_more(tmp_path, monkeypatch):
    run = []
    monkeypatch.setattr(Runner, "run", lambda _, job_id: run.append(job_id))
    with Redis(tmp_path) as redis:
        settings = ServiceSettings(data_dir=tmp_path, broker_url=redis.url, inference_slots=1)
        prepare(ctx := Context(settings))
        broker = Broker(redis.url)
        broker.publish("taken", "inference")
        with working(ctx, ["inference"]):
            eventually(lambda: run)
            (consumer,) = (thread for thread in threading.enumerate() if thread.name == "inference")
        broker.publish("left", "inference")
        eventually(lambda: not consumer.is_alive())
        assert (run, broker.backlog("inference")) == (["taken"], 1)
