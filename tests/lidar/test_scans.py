import numpy as np
import pytest
from ml.readers.lidar_scan import Scan, read_scan

from ml.errors import InputError
from ml.records.lidar.scans import match_scans


def room(start_deg, turn_deg=0.0):
    """A square room with a pillar, scanned in half degrees from `start_deg`."""
    angle_deg = (start_deg + np.arange(720) / 2) % 360
    facing = np.radians(angle_deg - turn_deg)
    walls_m = 3 / np.maximum(np.abs(np.sin(facing)), np.abs(np.cos(facing)))
    return Scan(angle_deg, np.where(np.abs(facing - 2) < 0.1, 1.0, walls_m))


def test_edges_of_objects_make_no_errors():
    matched = match_scans(room(0.0), room(351.2))
    assert np.abs(matched.error_m).max() < 0.01
    assert 2 <= matched.unmatched_count < 10
    assert (matched.lost_count, matched.turn_deg) == (0, 0)


def test_a_disturbed_sector_and_lost_returns_are_found_at_their_angles():
    exposed = room(100.2)
    exposed.distance_m[exposed.angle_deg > 340] += 0.07
    exposed.distance_m[:20] = 0
    matched = match_scans(room(0.0), exposed)
    blind = (matched.angle_deg > 100.2) & (matched.angle_deg < 109.7)
    expected_m = np.where(blind, -matched.distance_m, 0.07 * (matched.angle_deg > 340))
    assert matched.error_m == pytest.approx(expected_m, abs=0.01)
    assert matched.lost_count == matched.blinded_count == pytest.approx(20, abs=1)


@pytest.mark.parametrize(("lost_share", "severe_share"), [(0.04, 0), (0.6, 0.6), (1, 1)])
@pytest.mark.parametrize("left_out", [False, True])
def test_returns_lost_beyond_flicker_are_severe_records(lost_share, severe_share, left_out):
    quiet, kept = room(0.0), np.random.default_rng(0).random(720) >= lost_share
    exposed = Scan(quiet.angle_deg, quiet.distance_m * kept)
    if left_out:
        exposed = Scan(quiet.angle_deg[kept], quiet.distance_m[kept])
    error_m = match_scans(quiet, exposed).error_m
    assert (np.abs(error_m) >= 0.09).mean() == pytest.approx(severe_share, rel=0.1)


def test_a_turn_between_the_scans_is_reported_and_can_be_taken_out():
    turned = room(0.2, turn_deg=4)
    assert match_scans(room(0.0), turned).turn_deg == pytest.approx(4)
    assert np.abs(match_scans(room(0.0), turned, align=True).error_m).max() < 0.01


@pytest.mark.parametrize(
    "text",
    [
        "#RPLIDAR SCAN DATA\n#COUNT=2\n#Angule\tDistance\tQuality\n10.5 4416.0 188\n11 0.0 0\n",
        "\ufeff#RPLIDAR SCAN DATA\r\n#COUNT=2\r\n#Angule\r\n10,5\t4416,0\t188\r\n\r\n11\t0\t0",
        "Angle (deg);Distance (mm)\n10,5;4416\n11;0\n",
        "range_m,azimuth\n4.416,370.5\n,11\n",
    ],
)
def test_scans_read_alike(tmp_path, text):
    (path := tmp_path / "scan").write_bytes(text.encode())
    scan = read_scan(path, "reference")
    assert (scan.angle_deg.tolist(), scan.distance_m.tolist()) == ([10.5, 11], [4.416, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#RPLIDAR SCAN DATA\n#COUNT=3\n#\n1 2 3\n", "cut short"),
        ("#RPLIDAR SCAN DATA\n#COUNT=1\n#\n1 x 3\n", "Line 4"),
        ("angle,distance\n1,4416\n2,4420\n", "states no unit"),
    ],
)
def test_a_faulty_scan_is_named_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "scan").write_text(text)
    with pytest.raises(InputError, match=f"exposed scan.*{message}"):
        read_scan(path, "exposed")
