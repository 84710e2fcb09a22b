import threading

from app.core.broker import Broker
from app.core.context import Context
from app.core.settings import ServiceSettings
from app.operations.startup import prepare
from tests.support.processes import eventually
from tests.support.servers import Redis
from workers.worker import working


def test_a_stopped_worker_passes_a_message_on_and_takes_no_more(tmp_path):
    with Redis(tmp_path) as redis:
        settings = ServiceSettings(data_dir=tmp_path, broker_url=redis.url, inference_slots=1)
        prepare(ctx := Context(settings))
        broker = Broker(redis.url)
        broker.publish("taken", "inference")
        with working(ctx, ["inference"]):
            eventually(lambda: broker.backlog("inference") == 0)
            (consumer,) = (thread for thread in threading.enumerate() if thread.name == "inference")
        broker.publish("left", "inference")
        eventually(lambda: not consumer.is_alive())
        assert broker.backlog("inference") == 1
