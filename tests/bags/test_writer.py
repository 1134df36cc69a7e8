import pytest
from mcap.reader import NonSeekingReader, SeekingReader
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from tests.offline.recordings import CDR, START, chatter, layout_for, read
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.bags.writer import BagWriter, storage_path

LARGE = [
    ("/large", START + 1 + n * 10**8, CDR + (300_001).to_bytes(4, "little") + b"x" * 300_000 + b"\0") for n in range(9)
]
MESSAGES = sorted(chatter(20) + LARGE, key=lambda message: message[1])


@pytest.fixture
def written(tmp_path):
    with BagWriter(tmp_path / "out") as writer:
        channels = {
            name: writer.add_topic(name, layout_for(name), latched=name == "/large") for name in ("/chatter", "/large")
        }
        for topic, time, data in MESSAGES:
            writer.write(channels[topic], time, data)
    return tmp_path / "out"


def test_rosbags_reads_and_decodes_it_from_its_own_definitions(written):
    with AnyReader([written]) as reader:
        assert [(connection.topic, time, data) for connection, time, data in reader.messages()] == MESSAGES
        assert reader.deserialize(MESSAGES[0][2], "std_msgs/msg/String").data == "00000000"
        assert (reader.message_count, reader.start_time) == (len(MESSAGES), START)
        durabilities = [connection.ext.offered_qos_profiles[0].durability for connection in reader.connections]
        assert durabilities == [QosDurability.VOLATILE, QosDurability.TRANSIENT_LOCAL]


@pytest.mark.parametrize("reader", [SeekingReader, NonSeekingReader])
def test_the_mcap_library_reads_it_with_and_without_the_index(written, reader):
    with storage_path(written).open("rb") as file:
        messages = reader(file, validate_crcs=True).iter_messages()
        assert [(channel.topic, message.log_time, message.data) for _, channel, message in messages] == MESSAGES


def test_we_read_it_back(written):
    assert read(written) == MESSAGES
    with Bag(written) as bag:
        assert [topic.latched for topic in bag.topics.values()] == [False, True]


def test_an_existing_folder_is_never_written_into(written):
    with pytest.raises(FileExistsError):
        BagWriter(written)
