"""Recordings of a LiDAR, and their comparison by direction."""

from dataclasses import replace

import dpkt
import numpy as np
import polars as pl
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from ml.errors import InputError
from ml.readers.lidar import Frame, Playback, read_frames
from ml.readers.lidar.frames import spherical
from ml.readers.span import in_memory
from ml.records.lidar.dwell import measure
from ml.records.lidar.immunity import LIMITS
from ml.records.lidar.reference import Reference, joined
from ml.records.lidar.scans import compare_scans, read_scan
from ml.simulate.lidar_scans import disturb, room_turn, scan_room
from tests.support.lidar import WRITERS, bag, measure_files, pcap, pcd, vlp16_packets, with_cluster


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def read(content, **playback):
    return list(read_frames([in_memory(content)], Playback(**playback)))


def flat_turn(rng, flicker=0.01):
    return scan_room(np.arange(720) / 2 - 180 + rng.random() / 2, np.zeros(720), rng, flicker)


def rosette(rng):
    """Two prisms, as in a Livox Mid-40. A frame covers a fifth of the view, and never the same."""
    time_s = np.arange(10_000) / 1e5 + rng.integers(100) / 10
    place = 9.6 * (np.exp(2j * np.pi * 121.6 * time_s) + np.exp(-2j * np.pi * 77.7 * time_s))
    return scan_room(place.real + 25, place.imag - 5, rng)


def never_repeating(rng):
    return scan_room(rng.uniform(-35, 35, 8000), rng.uniform(-25, 25, 8000), rng)


def judged(reference, *frames):
    return measure(reference, frames).measured.judged(LIMITS)


@pytest.mark.parametrize("scan", [room_turn, flat_turn, never_repeating, rosette])
@pytest.mark.parametrize("quiet_count", [1, 3])
def test_each_effect_is_measured_in_any_pattern(rng, scan, quiet_count):
    reference = Reference([scan(rng) for _ in range(quiet_count)])
    assert bool(reference.notes) == (quiet_count == 1)

    def step(**effects):
        return judged(reference, *(disturb(scan(rng), rng, **effects) for _ in range(4)))

    assert step()["effect"] == step(bias_m=0.02)["effect"] == "negligible"
    for lost in (0.1, 0.6):
        found = step(lost=lost)
        assert found["lost_pct"] == pytest.approx(100 * lost, abs=3)
        assert found["over_limit"] == ["lost_returns"]
    for ghosts in (0.02, 0.2):
        found = step(ghosts=ghosts)
        assert found["ghost_pct"] == pytest.approx(100 * ghosts, abs=min(3, 33 * ghosts))
        assert found["over_limit"] == ["ghosts"]
    for bias_m, effect in ((0.04, "slight"), (-0.07, "moderate"), (0.5, "severe")):
        found = step(bias_m=bias_m)
        assert (found["bias_m"], found["error_m"]) == pytest.approx(
            (bias_m, abs(bias_m)), abs=0.005
        )
        assert (found["effect"], found["over_limit"]) == (effect, ["range_error"])


def test_an_effect_on_a_part_of_the_scene_counts(rng):
    reference, turn = Reference([room_turn(rng) for _ in range(3)]), room_turn(rng)
    sector = (turn.azimuth > 100) & (turn.azimuth < 111)
    assert judged(reference, disturb(turn, rng, 0.07 * sector))["effect"] == "moderate"
    scattered = 0.08 * (rng.random(len(turn)) < 0.1)
    assert judged(reference, disturb(turn, rng, scattered))["effect"] == "moderate"
    blind = judged(reference, turn[~sector])
    assert (blind["effect"], blind["blind_deg"]) == ("severe", 10)


@pytest.mark.parametrize("quiet_count", [1, 3])
@pytest.mark.parametrize(("offset_m", "spread_m"), [(0.15, 0.02), (0.3, 0.05), (0.25, None)])
def test_a_cluster_close_to_a_surface_counts_as_ghosts(rng, quiet_count, offset_m, spread_m):
    reference = Reference([room_turn(rng) for _ in range(quiet_count)])
    for _ in range(5):
        found = judged(reference, with_cluster(room_turn(rng), rng, offset_m, spread_m))
        assert "ghosts" in found["over_limit"]


def test_a_proportional_bias_is_a_range_error(rng):
    reference, turn = Reference([room_turn(rng) for _ in range(3)]), room_turn(rng)
    found = judged(reference, disturb(turn, rng, -0.1 * turn.range_m))
    assert found["bias_m"] == pytest.approx(-0.1 * np.median(turn.range_m), abs=0.02)
    assert found["over_limit"] == ["range_error"]


@pytest.mark.parametrize(
    ("effects", "count", "effect"),
    [
        ({"lost": 0.12}, 10, "moderate"),
        ({"ghosts": 0.04}, 10, "severe"),
        ({"bias_m": 0.07}, 1, "moderate"),
        ({"lost": 1}, 1, "moderate"),
    ],
)
def test_a_long_dwell_does_not_dilute_a_short_effect(rng, effects, count, effect):
    reference, turns = Reference([flat_turn(rng) for _ in range(3)]), []
    for n in range(100):
        turns.append(disturb(flat_turn(rng), rng, **effects if 40 <= n < 40 + count else {}))
    assert judged(reference, *turns)["effect"] == effect


@pytest.mark.parametrize(
    ("fault", "count", "effect"),
    [("silent", 1, "negligible"), ("silent", 6, "severe"), ("frozen", 6, "severe")],
)
def test_a_lidar_that_stops_or_freezes_is_severe_in_any_dwell(rng, fault, count, effect):
    turns = [flat_turn(rng) for _ in range(203)]
    turns[100 : 100 + count] = [turns[99][2:] if fault == "frozen" else None] * count
    turns = [replace(turn, time_s=n / 10) for n, turn in enumerate(turns) if turn]
    assert judged(Reference(turns[:3]), *turns[3:])["effect"] == effect


def test_someone_in_the_quiet_scene_excuses_no_ghosts(rng):
    quiet = [room_turn(rng) for _ in range(3)]
    quiet[2].range_m[np.abs(quiet[2].azimuth - 90) < 10] = 1.5
    assert judged(Reference(quiet), disturb(room_turn(rng), rng, ghosts=0.025))["over_limit"]


def test_ranges_that_are_not_in_metres_are_refused(rng):
    with pytest.raises(InputError, match="in metres or with their unit"):
        Reference([replace(turn, range_m=100 * turn.range_m) for turn in [room_turn(rng)]])


def test_what_flickers_in_the_quiet_is_allowed_for(rng):
    def turn(has_glass):
        frame = room_turn(rng)
        return frame if has_glass else frame[np.abs(frame.azimuth + 90) > 20]

    reference = Reference([turn(True), turn(False), turn(True), turn(True)])
    assert {judged(reference, turn(seen))["effect"] for seen in (True, False)} == {"negligible"}


@pytest.mark.parametrize(
    ("turn_deg", "shift_m", "words"),
    [([0, 0, 4], 0, "turned 4.0"), ([0, 0, 120], 0, "turned 120"), ([1, 0, 0], 0.2, "shifted 0.3")],
)
def test_a_moved_lidar_is_reported_and_not_scored(rng, turn_deg, shift_m, words):
    reference = Reference([room_turn(rng) for _ in range(3)])
    points = Rotation.from_rotvec(turn_deg, degrees=True).apply(room_turn(rng).xyz) + shift_m
    moved = Frame(*spherical(*points.T))
    found = judged(reference, moved)
    assert found["effect"] == "unknown" and words in found["note"]
    assert judged(reference, disturb(moved, rng, lost=0.8))["effect"] == "severe"


def test_a_new_object_is_reported_and_hides_no_other_effect(rng):
    reference, turn = Reference([room_turn(rng) for _ in range(3)]), room_turn(rng)
    turn.range_m[np.abs(turn.azimuth - 90) < 10] = 1.5
    found = judged(reference, turn)
    assert found["effect"] == "unknown" and "near 90 degrees" in found["note"]
    assert judged(reference, disturb(turn, rng, lost=0.3))["effect"] == "severe"
    assert judged(reference, disturb(turn, rng, bias_m=0.04))["effect"] == "slight"


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_steps(rng, tmp_path, name):
    def recording(count, **effects):
        return WRITERS[name]([disturb(room_turn(rng), rng, **effects) for _ in range(count)])

    exposed = recording(1), recording(3, lost=0.66), recording(2, ghosts=0.05)
    healthy, blinded, haunted = measure_files(tmp_path, [recording(3)], exposed)
    assert (healthy["effect"], healthy["frame_count"]) == ("negligible", 1)
    assert (blinded["lost_pct"], blinded["frame_count"]) == (pytest.approx(66, abs=2), 3)
    assert haunted["ghost_pct"] == pytest.approx(5, abs=1) and haunted["lost_pct"] < 1


def test_turns_are_counted_ring_by_ring_and_never_guessed(rng, tmp_path):
    def by_ring(frame):
        return frame[np.argsort(frame.elevation, kind="stable")]

    quiet = pcd([by_ring(room_turn(rng)) for _ in range(3)])
    one, ten = room_turn(rng), joined([disturb(room_turn(rng), rng, lost=0.1) for _ in range(10)])
    ghosts = replace(one, range_m=one.range_m / 2)[rng.random(len(one)) < 0.05]
    exposed = [one.thinned(len(one) - 1)], [ten.thinned(len(ten) - 1)], [one, ghosts]
    shuffled, uncountable, appended = measure_files(tmp_path, [quiet], map(pcd, exposed))
    assert (shuffled["effect"], uncountable["effect"]) == ("negligible", "unknown")
    assert appended["over_limit"] == ["ghosts"]


@pytest.mark.parametrize("clock", ["anew each turn", "hundredths", "rings as scans"])
def test_a_column_that_marks_no_frames_makes_none(rng, tmp_path, clock):
    def table(count):
        cloud = joined([room_turn(rng) for _ in range(count)])
        turned = (np.unwrap(cloud.azimuth, period=360) + 180) / 360
        column = {
            "anew each turn": {"time": turned % 1 / 10},
            "hundredths": {"time": (turned / 10).round(2)},
            "rings as scans": {"scan_id": (cloud.elevation + 15) // 2},
        }[clock]
        points = pl.DataFrame(cloud.xyz, schema=list("xyz"))
        return points.with_columns(**column).write_csv().encode()

    steps = measure_files(tmp_path, [table(3)], [table(1), table(2)])
    assert [(s["effect"], s["frame_count"]) for s in steps] == [("negligible", n) for n in (1, 2)]


def test_a_shuffled_turn_is_one_frame_whatever_order_chance_gives_it(rng):
    turn = room_turn(rng)
    turn = turn[np.abs(turn.azimuth) < 70]
    assert {len(read(pcd([turn[rng.permutation(len(turn))]]))) for _ in range(30)} == {1}


def test_turns_that_cannot_be_counted_neither_pass_nor_fail(rng, tmp_path):
    def shuffled(count, lost=0):
        cloud = joined([disturb(room_turn(rng), rng, lost=lost) for _ in range(count)])
        return pcd([cloud[rng.permutation(len(cloud))]])

    steps = measure_files(tmp_path, [pcd([room_turn(rng) for _ in range(3)])], [shuffled(2, 0.5)])
    steps += measure_files(tmp_path, [shuffled(3)], [shuffled(n) for n in (1, 2, 3)])
    steps += measure_files(tmp_path, [shuffled(3)], [shuffled(3, 0.33), shuffled(3, 0.66)])
    assert [step["effect"] for step in steps] == [*["unknown"] * 3, "negligible", *["severe"] * 2]


@pytest.mark.parametrize("scan", [room_turn, flat_turn])
def test_many_turns_that_lost_most_returns_are_not_one_healthy_turn(rng, tmp_path, scan):
    exposed = pcd([disturb(scan(rng), rng, lost=0.95) for _ in range(20)])
    (step,) = measure_files(tmp_path, [pcd([scan(rng) for _ in range(3)])], [exposed])
    assert step["lost_pct"] == pytest.approx(95, abs=1)


def test_a_list_of_turns_keeps_its_count_whatever_befalls_one(rng, tmp_path):
    turns = [room_turn(rng) for _ in range(3)]
    ghosts = [replace(t, range_m=t.range_m / 2)[rng.random(len(t)) < 0.03] for t in turns]
    exposed = (
        [part for pair in zip(turns, ghosts, strict=True) for part in pair],
        [*turns[:2], disturb(turns[2], rng, lost=0.6)],
        [turns[0][np.abs(turns[0].azimuth) > 54], *turns[1:]],
        [*turns[:2], turns[2][:2000]],
    )
    steps = measure_files(tmp_path, [pcd([room_turn(rng) for _ in range(3)])], map(pcd, exposed))
    assert [step["lost_pct"] for step in steps] == pytest.approx([0, 20, 10, 0], abs=1)
    assert steps[0]["ghost_pct"] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_a_pcap_is_cut_into_turns(rng, tmp_path, writer):
    packets = vlp16_packets(3.4, rng)
    silent = [data[:1200] for data in packets]
    silent = [b"".join(d[n : n + 4] + bytes(96) for n in range(0, 1200, 100)) for d in silent]
    silent = [data + packets[0][-6:] for data in silent]
    paused = [*packets[:75], *[None] * 375, *packets[75:150]]
    exposed = [pcap(some, writer) for some in (packets[20:], silent, paused, [])]
    exposed += [exposed[0][:-700], b""]
    steps = measure_files(tmp_path, [pcap(packets, writer)], exposed)
    assert [step["lost_pct"] for step in steps] == pytest.approx([0, 100, 71, 100, 0, 100], abs=1)
    assert [step["effect"] for step in steps].count("severe") == 4


def test_a_vlp16_that_calls_itself_an_hdl32e_is_read_as_it_is(rng):
    frames = read(pcap(vlp16_packets(2, rng, model=b"\x21")))
    assert [np.ptp(frame.elevation) for frame in frames] == pytest.approx([30, 30], abs=1)


def test_velodyne_packets_and_livox_points_in_a_bag(rng, tmp_path):
    store = get_typestore(Stores.LATEST)
    definitions = {
        "velodyne_msgs/msg/VelodynePacket": "builtin_interfaces/Time stamp\nuint8[1206] data",
        "velodyne_msgs/msg/VelodyneScan": "std_msgs/Header header\nVelodynePacket[] packets",
        "livox/msg/CustomPoint": "float32 x\nfloat32 y\nfloat32 z",
        "livox/msg/CustomMsg": "std_msgs/Header header\nCustomPoint[] points",
    }
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    packet, scan, point, custom = (store.types[name] for name in definitions)
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header = store.types["std_msgs/msg/Header"](stamp, "")
    packets = [packet(stamp, np.frombuffer(data, np.uint8)) for data in vlp16_packets(1, rng)]
    messages = {"/packets": scan(header, packets), "/livox": custom(header, [point(3, 4, 0)])}
    with Writer(tmp_path / "bag", version=9) as writer:
        for topic, message in messages.items():
            connection = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connection, 1, store.serialize_cdr(message, message.__msgtype__))
    content = next(tmp_path.rglob("*.db3")).read_bytes()
    assert read(content)[0].range_m.tolist() == [5]
    assert len(read(content, topic="/packets")[0]) == pytest.approx(75 * 384, abs=32)


def test_a_bag_of_laser_scans_and_its_topics(rng, tmp_path):
    turns = [scan_room(np.arange(720) / 2 - 180, np.zeros(720), rng, 0) for _ in range(4)]
    turns[3].range_m[::2] = 0
    quiet, exposed = (bag(some, laser_scan=True) for some in (turns[:3], turns[3:]))
    assert measure_files(tmp_path, [quiet], [exposed])[0]["lost_pct"] == pytest.approx(50, abs=1)
    both = bag(turns[:1], topics=("/left", "/right"))
    with pytest.raises(InputError, match="topics are /left, /right"):
        read(both)
    assert len(read(both, topic="left")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "#RPLIDAR SCAN DATA\n#COUNT=2\n#Angule\tDistance\tQuality\n10.5 4416.0 188\n11 0.0 0\n",
        "\ufeff#RPLIDAR SCAN DATA\r\n#COUNT=2\r\n#Angule\r\n10,5\t4416,0\t188\r\n\r\n11\t0\t0",
        "Version: 2\nS  theta: 10.50 Dist: 04416.00 Q: 47 \n   theta: 11.00 Dist: 00000.00 Q: 0\n",
        "Angle (deg);Distance (mm)\n10,5;4416\n11;0\n",
        "range_m,azimuth\n4.416,370.5\n,11\n",
        "angle,range (m)\n0.18326,4.416\n0.2,inf\n0.3,nan\n0.4,-1\n",
        "azimuth,range_mm\n1050,4416\n1100,65535\n1150,65535\n1200,65535\n",
        "x (cm),y (cm)\n434.2054,80.4752\n0,0\n",
    ],
)
def test_text_scans_read_alike(text):
    (frame,) = read(text.encode())
    assert [*frame.azimuth, *frame.range_m] == pytest.approx([10.5, 4.416], abs=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#RPLIDAR SCAN DATA\n#COUNT=3\n#\n1 2 3\n", "cut short"),
        (b"#RPLIDAR SCAN DATA\n#COUNT=1\n#\n1 x 3\n", "Line 4"),
        (b"angle,distance\n1,4416\n2,4420\n", "states no unit"),
        (b"x,y,z\n465000,5247000,410\n465001,5247000,410\n", "own coordinates"),
        (bytes(range(256)), "no pcap, ROS bag"),
        (pcap([bytes(1000)]), "no Velodyne"),
    ],
)
def test_a_faulty_scan_is_named_with_its_cause(tmp_path, content, message):
    (path := tmp_path / "scan").write_bytes(content)
    with pytest.raises(InputError, match=f"exposed scan.*{message}"):
        read_scan(path, "exposed", Playback())


@pytest.mark.parametrize("name", [name for name in WRITERS if "csv" not in name])
def test_a_file_that_was_cut_short_is_refused(rng, name):
    content = WRITERS[name]([room_turn(rng)])
    for size in (len(content) // 2, 40):
        with pytest.raises(InputError):
            read(content[:size])


def test_records_of_a_pair_have_each_effect_at_its_angle(rng):
    quiet, exposed = flat_turn(rng, 0), flat_turn(rng, 0)
    exposed.range_m[exposed.azimuth > 160] += 0.07
    pair = compare_scans([quiet], [exposed[np.abs(exposed.azimuth - 105) > 5]])
    distance_m, angle_deg, error_m = pair.records.T
    expected_m = np.where(abs(angle_deg - 105) < 5, -distance_m, 0.07 * (abs(angle_deg - 170) < 10))
    assert error_m == pytest.approx(expected_m, abs=0.03)
    assert pair.lost_count == pytest.approx(20, abs=2) and 0 < pair.unmatched_count < 60


@pytest.mark.parametrize(("lost", "severe_share"), [(0.03, 0), (0.6, 0.6), (1, 1)])
def test_returns_lost_beyond_flicker_are_severe_records(rng, lost, severe_share):
    pair = compare_scans([flat_turn(rng)], [disturb(flat_turn(rng), rng, lost=lost)])
    assert (np.abs(pair.records[:, 2]) >= 0.09).mean() == pytest.approx(severe_share, rel=0.1)


def test_a_turn_between_a_pair_can_be_taken_out(rng):
    quiet, exposed = flat_turn(rng), flat_turn(rng)
    turned = replace(exposed, azimuth=(exposed.azimuth + 184) % 360 - 180)
    assert compare_scans([quiet], [turned]).turn_deg == pytest.approx(4, abs=0.1)
    assert np.abs(compare_scans([quiet], [turned], align=True).records[:, 2]).max() < 0.04


@pytest.mark.parametrize(
    "name",
    ["lidar-multibeam.csv", "lidar-radians-quiet.csv", "lidar-inf.csv", "lidar-ultra-simple.txt"],
)
def test_a_reference_file_has_no_error_against_itself(reference_data, name):
    frames = read((reference_data / "faults" / name).read_bytes())
    pair = compare_scans(frames, frames)
    assert len(pair.records) == len(frames[0]) > 700
    assert not pair.records[:, 2].any() and not pair.lost_count


def test_real_turns_are_negligible_and_their_effects_are_not(reference_data, rng):
    turns = read((reference_data / "lidar/vlp16-room.pcap").read_bytes())[:6]
    for count in (1, 3):
        reference = Reference(turns[:count])
        assert {judged(reference, turn)["effect"] for turn in turns[count:]} == {"negligible"}
        for effect in ({"lost": 0.1}, {"ghosts": 0.02}, {"bias_m": 0.04}):
            assert len(judged(reference, disturb(turns[4], rng, **effect))["over_limit"]) == 1
        for _ in range(5):
            assert (
                "ghosts" in judged(reference, with_cluster(turns[4], rng, 0.3, 0.02))["over_limit"]
            )
