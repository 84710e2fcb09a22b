"""Quick versions of the loads that `python -m benchmarks.overload` times."""

import pytest

from tests.faults import overload
from tests.faults.live_links import HEALTHY
from tests.support.processes import Service, eventually


def assert_unharmed(fleet):
    assert set(fleet.statuses) == {200} and fleet.stale == 0


def test_stalled_uploads_time_out_and_take_no_place_from_live_links(tmp_path):
    with Service(tmp_path, max_requests=6, stall_s=1) as service:
        fleet = overload.Fleet(service, 3)
        assert set(fleet.fly_through(overload.stalled_uploads, count=90)) == {408, 503}
    assert_unharmed(fleet)


def test_bulk_work_and_backlogs_are_served_beside_live_links(any_service):
    fleet = overload.Fleet(any_service, 3)
    for load in (overload.long_assessments, overload.backlogs):
        assert fleet.fly_through(load, count=4) == {200: 4}
        assert_unharmed(fleet)


def test_input_past_a_limit_is_refused_beside_live_links(service):
    fleet = overload.Fleet(service, 3)
    assert fleet.fly_through(overload.huge_json, size_mb=16) == {413: 2}
    assert fleet.fly_through(overload.many_records, rounds=1) == {404: 1}
    assert fleet.fly_through(overload.wide_table) == {"limit_exceeded": 1}
    assert_unharmed(fleet)


@pytest.mark.parametrize(
    ("mode", "load"),
    [("service", overload.frozen_api), ("distributed_service", overload.locked_database)],
)
def test_the_services_own_delay_is_no_silence_but_a_senders_is(request, mode, load):
    service = request.getfixturevalue(mode)
    links, fleet = service.client.links, overload.Fleet(service, 3, stale_after_s=2)
    links.register("falls-silent", radio="sik", stale_after_s=2)
    links.post("falls-silent", [{"radio_status": HEALTHY}])
    fleet.fly_through(load)
    assert_unharmed(fleet)
    eventually(lambda: links.get("falls-silent").event_count == 2)
    assert links.get("falls-silent").state.threat == "stale"
    links.delete("falls-silent")
