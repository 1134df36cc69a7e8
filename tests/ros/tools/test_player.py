import math
import signal
from itertools import groupby, pairwise

import pytest

from tests.ros.rig import FRAME, GIVE_UP, NODE, SECOND, START, Clock, MonitorStatus, nanoseconds, said
from tests.wire.examples import FIRST_STATUS, STATUS, as_first_recorded
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.config.params import load
from uncertainty_monitor.offline.simulate import write_demo
from uncertainty_monitor.status import Mode, SourceStatus, Status
from uncertainty_monitor.wire import layout_of
from uncertainty_monitor.wiring import Wiring

pytest.importorskip("rclpy")

from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import String

from uncertainty_monitor.ros.tools.player import Player
from uncertainty_monitor.ros.tools.watch import status_from


def changes(statuses):
    """Up to the first latched stop, which a replay then resets and the node does not."""
    firsts = [next(run) for _, run in groupby(statuses, key=lambda status: status.mode)][1:]
    last = next(place for place, status in enumerate(firsts) if status.latched)
    return [(nanoseconds(status.header.stamp), status.mode, status.causes) for status in firsts[: last + 1]]


class Paced:
    """A bag that is never far ahead of the monitor, whose best-effort queues would overflow on a slow machine."""

    def __init__(self, rig, bag):
        self.rig, self.bag, self.topics, self.played = rig, bag, bag.topics, 0

    def messages(self, topics):
        for topic, arrival, data in self.bag.messages(topics):
            yield topic, arrival, data
            self.played = arrival
            self.rig.until(self.is_followed)

    def is_followed(self):
        return nanoseconds(self.rig.status.header.stamp) >= self.played - 2 * FRAME


@pytest.fixture
def chat(tmp_path):
    """Three words in 0.2 s, beside a type that is not installed and one whose fields have changed."""
    layouts = {
        "/chat": layout_of("std_msgs/msg/String"),
        "/exotic": layout_of("exotic_msgs/msg/Thing", "string data"),
        "/outdated": layout_of("std_msgs/msg/Bool", "string data"),
    }
    with BagWriter(tmp_path / "chat") as bag:
        for channel in [bag.add_topic(name, layout) for name, layout in layouts.items()]:
            for place, word in enumerate(("one", "two", "three")):
                bag.write(channel, START + place * SECOND // 10, serialize_message(String(data=word)))
    return tmp_path / "chat"


def test_the_live_node_makes_the_same_mode_changes_as_replay_and_the_end_of_the_bag_none(rig, tmp_path):
    bag, params = write_demo(tmp_path)
    replay = rig.spawn("uncertainty-monitor", "replay", bag, "--params", params, "--out", tmp_path / "out")
    rig.start("use_sim_time:=true", params=params)
    assert replay.wait(GIVE_UP) == 0, rig.output(replay)
    with Bag(tmp_path / "out" / bag.stem) as output:
        replayed = [deserialize_message(data, MonitorStatus) for _, _, data in output.messages([f"{NODE}/status"])]

    with Bag(bag) as recording:
        topics = [topic for topic in Wiring(load(params)).topics if recording.has(topic)]
        paced = Paced(rig, recording)
        player = Player(rig.node, paced, topics, pytest.fail)
        rig.until(lambda: all(map(rig.node.count_subscribers, topics)))
        player.wait_for_subscribers(topics)
        player.play(rate=1000)
    since = len(rig.statuses)
    rig.until(lambda: any("stood still" in said(status) for status in rig.statuses[since:]))
    assert changes(rig.statuses) == changes(replayed)
    assert {mode for _, mode, _ in changes(replayed)} == set(Mode)


def test_play_waits_for_a_subscriber_keeps_the_clock_within_the_bag_and_names_what_it_passes_over(rig, chat):
    clock = rig.listen(Clock, "/clock")
    player = rig.spawn("uncertainty-monitor", "play", chat)
    rig.until(lambda: "waiting" in rig.output(player) and rig.node.count_publishers("/clock"))
    rig.spin(1.2)
    assert not clock

    words = rig.listen(String, "/chat")
    rig.until(lambda: len(words) == 3 and clock and nanoseconds(clock[-1].clock) == START + SECOND // 5)
    assert player.wait(GIVE_UP) == 0
    assert [word.data for word in words] == ["one", "two", "three"]
    assert [nanoseconds(tick.clock) - START for tick in clock] == list(range(0, SECOND // 5 + 1, SECOND // 100))
    assert "/exotic: exotic_msgs/msg/Thing is not installed" in rig.output(player)
    assert "/outdated: its std_msgs/msg/Bool has other fields" in rig.output(player)


def test_a_status_that_the_first_version_recorded_is_played_in_todays_layout(rig, tmp_path):
    lidar = SourceStatus("lidar", healthy=False, trust=0.0, reason="silent", lag=0.5, invalid=2)
    recorded = Status(START, Mode.SAFE_STOP, True, True, 1.0, 0.0, "", ("one", "another"), (lidar,))
    with BagWriter(tmp_path / "clip") as bag:
        bag.write(bag.add_topic(f"{NODE}/status", layout_of(STATUS, FIRST_STATUS)), START, as_first_recorded(recorded))
    with Bag(tmp_path / "clip") as clip:
        player = Player(rig.node, clip, clip.topics, pytest.fail)
        player.wait_for_subscribers(clip.topics)
        player.play(rate=1)
    rig.until(lambda: rig.statuses)
    played = status_from(rig.status)
    assert math.isnan(played.clear_distance)
    assert [detail.code for detail in played.details] == [0, 0]
    assert played._replace(clear_distance=math.inf, details=()) == recorded


def test_a_loop_takes_the_clock_back_and_ends_quietly_on_ctrl_c(rig, chat):
    clock, words = rig.listen(Clock, "/clock"), rig.listen(String, "/chat")
    player = rig.spawn("uncertainty-monitor", "play", chat, "--loop")
    rig.until(lambda: len(words) > 3 and any(nanoseconds(a.clock) > nanoseconds(b.clock) for a, b in pairwise(clock)))
    player.send_signal(signal.SIGINT)
    assert player.wait(GIVE_UP) == 0
    assert "Traceback" not in rig.output(player)


def test_a_topic_that_the_parameters_need_and_the_bag_lacks_is_an_error_that_lists_the_bags(rig, chat, tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text("uncertainty_monitor: {ros__parameters: {sources.lidar.topic: /lidar}}")
    player = rig.spawn("uncertainty-monitor", "play", chat, "--params", params)
    assert player.wait(GIVE_UP) != 0
    (line,) = rig.output(player).splitlines()
    assert "/lidar" in line
    assert "/chat" in line
