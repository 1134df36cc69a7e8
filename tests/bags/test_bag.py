import shutil
import sqlite3
import tracemalloc
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, IndexType, Writer
from rosbags.rosbag2 import CompressionMode, StoragePlugin

from tests.offline.recordings import CDR, SECOND, START, chatter, clock, contents, read, real, write_folder, write_mcap
from uncertainty_monitor.bags.bag import Bag, stem
from uncertainty_monitor.errors import InputError

reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
MCAP_FORMS = {
    "zstd": {},
    "lz4": {"compression": CompressionType.LZ4},
    "plain": {"compression": CompressionType.NONE},
    "unchunked": {"use_chunking": False},
    "unindexed": {"index_types": IndexType.NONE},
    "no message index": {"index_types": IndexType.CHUNK},
    "no statistics": {"use_statistics": False},
    "no channels in the summary": {"repeat_channels": False, "repeat_schemas": False},
}


@pytest.mark.parametrize("compression", [CompressionMode.NONE, CompressionMode.FILE, CompressionMode.MESSAGE])
@pytest.mark.parametrize("storage", StoragePlugin)
def test_every_storage_and_compression_is_read_and_left_unchanged(tmp_path, storage, compression):
    folder = write_folder(tmp_path / "drive", chatter(40), storage, compression).rename(tmp_path / "odd #1?")
    before = contents(folder)
    (file,) = (path for path in folder.iterdir() if path.name != "metadata.yaml")
    assert read(folder) == read(file) == read(folder / "metadata.yaml") == chatter(40)
    assert [stem(folder), stem(folder / "metadata.yaml"), stem(file)] == ["odd #1?", "odd #1?", "drive"]
    assert contents(folder) == before


@pytest.mark.parametrize("options", MCAP_FORMS.values(), ids=MCAP_FORMS)
def test_every_form_of_mcap_gives_its_topics_and_only_the_messages_asked_for(tmp_path, options):
    path = write_mcap(tmp_path / "a.mcap", chatter(50) + chatter(20, topic="/other"), chunk_size=300, **options)
    with Bag(path) as bag:
        assert {name: topic.count for name, topic in bag.topics.items()} == {"/chatter": 50, "/other": 20}
        assert bag.topics["/other"].definition.strip() == "string data"
        assert list(bag.messages(["/other", "/absent"])) == chatter(20, topic="/other")
        assert bag.end == chatter(50)[-1][1]
        assert not bag.damage


@reusing_tmp_path
@given(st.permutations(chatter(30)), st.integers(1, 600))
def test_messages_come_in_order_however_the_chunks_overlap(tmp_path, shuffled, chunk_size):
    assert read(write_mcap(tmp_path / "a.mcap", shuffled, chunk_size=chunk_size)) == chatter(30)


def test_splits_are_read_in_the_order_of_their_numbers_without_metadata(tmp_path):
    messages = chatter(120)
    for split in range(12):
        write_mcap(tmp_path / f"drive_{split}.mcap", messages[10 * split :][:10])
    assert read(tmp_path) == messages


@pytest.mark.parametrize("metadata", ["", "rosbag2_bagfile_information: {relative_file_paths: [old_name.db3]}", "{["])
def test_metadata_that_is_wrong_costs_no_message(tmp_path, metadata):
    folder = write_folder(tmp_path / "drive", chatter(5))
    (folder / "metadata.yaml").write_text(metadata)
    assert read(folder) == chatter(5)


def test_a_missing_or_empty_split_makes_the_bag_partial(tmp_path):
    write_mcap(tmp_path / "d_0.mcap", chatter(5))
    (tmp_path / "d_2.mcap").touch()
    (tmp_path / "metadata.yaml").write_text("rosbag2_bagfile_information: {relative_file_paths: [d_0.mcap, d_1.mcap]}")
    with Bag(tmp_path) as bag:
        assert list(bag.messages(bag.topics)) == chatter(5)
        assert bag.damage == ["d_1.mcap is missing", "d_2.mcap is cut short"]


@pytest.mark.parametrize("padding", [b"", bytes(4096)], ids=["cut", "zeros"])
@pytest.mark.parametrize("form", ["zstd", "lz4", "plain", "unchunked"])
def test_an_mcap_cut_short_gives_its_start_and_is_partial(tmp_path, form, padding):
    path = write_mcap(tmp_path / "a.mcap", chatter(1000), chunk_size=2000, **MCAP_FORMS[form])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + padding)
    with Bag(path) as bag:
        messages = list(bag.messages(bag.topics))
        assert len(messages) == bag.topics["/chatter"].count > 400
        assert messages == chatter(len(messages))
        assert "a.mcap is cut short" in bag.damage


def test_the_whole_messages_of_a_chunk_that_was_cut_are_kept(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", chatter(100), **MCAP_FORMS["plain"])
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b"00000060")])
    assert read(path) == chatter(60)


def test_a_chunk_that_fails_its_checksum_is_left_out_and_reported(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", chatter(100), chunk_size=500, **MCAP_FORMS["plain"])
    path.write_bytes(path.read_bytes().replace(b"00000050", b"nonsense"))
    with Bag(path) as bag:
        assert set(chatter(100)) > set(bag.messages(bag.topics)) >= set(chatter(100)[70:])
        assert bag.damage == ["a.mcap has a damaged chunk"]


@reusing_tmp_path
@given(st.sampled_from(list(MCAP_FORMS.values())), st.data())
def test_a_damaged_mcap_raises_nothing_but_an_input_error(tmp_path, options, data):
    path = write_mcap(tmp_path / "a.mcap", chatter(10), chunk_size=200, **options)
    content = bytearray(path.read_bytes())
    for place in data.draw(st.lists(st.integers(0, len(content) - 1), min_size=1, max_size=4)):
        content[place] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    with suppress(InputError):
        assert len(read(path)) <= 10


def test_messages_that_a_crash_left_in_the_journal_are_read_without_changing_the_bag(tmp_path):
    live = write_folder(tmp_path / "drive", chatter(5))
    with closing(sqlite3.connect(live / "drive.db3")) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        recorder.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", chatter(6)[-1][1:])
        recorder.commit()
        crashed = shutil.copytree(live, tmp_path / "crashed")
    before = contents(crashed)
    assert read(crashed) == chatter(6)
    assert contents(crashed) == before


def test_channels_that_are_not_ros_messages_are_passed_over(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        for topic, encoding, schema in [
            ("/json", "json", 0),
            ("/proto", "protobuf", writer.register_schema("Odd", "protobuf", b"\xff\xfe")),
            ("/chatter", "cdr", writer.register_schema("std_msgs/msg/String", "unknown", b"\xff")),
        ]:
            writer.add_message(writer.register_channel(topic, encoding, schema), START, CDR, START)
        writer.finish()
    assert read(tmp_path / "a.mcap") == [("/chatter", START, CDR)]


def test_an_mcap_of_ros_1_messages_is_not_decoded(tmp_path):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros1")
        schema = writer.register_schema("std_msgs/String", "ros1msg", b"string data")
        writer.add_message(writer.register_channel("/chatter", "ros1", schema), START, bytes(4), START)
        writer.finish()
    with pytest.raises(InputError, match=r"holds ROS 1 messages.*rosbags-convert"):
        Bag(tmp_path / "a.mcap")


@pytest.mark.parametrize(
    ("files", "opened", "problem"),
    [
        ({}, "absent", "there is no such bag"),
        ({}, ".", "holds no .mcap or .db3 file"),
        ({"a.bag": b"#ROSBAG V2.0\n"}, "a.bag", "is a ROS 1 bag.*rosbags-convert"),
        ({"a.mcap": b""}, "a.mcap", "is empty"),
        ({"a.mcap": b"hello, world"}, "a.mcap", "neither MCAP nor SQLite"),
        ({"a.db3": b"SQLite format 3\0" + bytes(200)}, "a.db3", "cannot be read as a bag"),
        ({"a.db3.zstd": b"\x28\xb5\x2f\xfd" + b"\xff" * 20}, "a.db3.zstd", "zstd"),
        ({"monday.mcap": b"", "tuesday.mcap": b""}, ".", r"several recordings \(monday, tuesday\)"),
    ],
)
def test_what_is_no_bag_gets_one_line_that_names_it(tmp_path, files, opened, problem):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=problem) as raised:
        Bag(tmp_path / opened)
    assert str(raised.value).startswith(f"{tmp_path / opened}: ")
    assert "\n" not in str(raised.value)


def test_a_simulators_messages_arrive_on_its_clock(tmp_path):
    early, first, second = chatter(3)
    recorded = [clock(early[1], 0), early, clock(first[1], 5 * SECOND), first, clock(second[1], 6 * SECOND), second]
    with Bag(write_mcap(tmp_path / "a.mcap", [*recorded, clock(START + SECOND, 7 * SECOND)])) as bag:
        assert [arrival / SECOND for _, arrival, _ in bag.messages(["/chatter"])] == [5, 5, 6]
        assert bag.end == 7 * SECOND


def test_records_at_time_zero_arrive_with_the_first_real_time(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", [("/early", 0, CDR)] * 3 + chatter(2), chunk_size=1)
    assert read(path) == [("/early", START, CDR)] * 3 + chatter(2)


def test_a_bag_is_streamed_and_not_held_in_memory(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", [("/chatter", START + n, CDR + bytes(100_000)) for n in range(500)])
    tracemalloc.start()
    with Bag(path) as bag:
        size = sum(len(data) for _, _, data in bag.messages(bag.topics))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size / 5


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("talker_mcap", 20),
        ("talker_sqlite3", 20),
        ("file_compression", 775),
        ("split_without_metadata", 3177),
        ("topics_and_services.mcap", 13),
    ],
)
def test_bags_written_by_rosbag2_give_every_message_in_order(name, count):
    arrivals = [arrival for _, arrival, _ in read(real(f"rosbag2/{name}"))]
    assert len(arrivals) == count
    assert arrivals == sorted(arrivals)
