"""Publishes a bag's messages as they were recorded, with /clock."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

from uncertainty_monitor.bags.bag import Bag, BagTopic
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.ros.session import message_class
from uncertainty_monitor.wire import layout_of
from uncertainty_monitor.wire.messages.encode import STATUS
from uncertainty_monitor.wire.messages.upgrade import is_upgradable, upgrade_status

_DEPTH = 100
#: /clock goes out before each message, and at this step between messages.
_CLOCK_STEP = SECOND // 100
#: A longer gap in a bag is not sat through.
_LONGEST_GAP = 60 * SECOND
#: Seconds. A player further behind lets time slip, since a burst would overflow its subscribers' queues.
_MOST_BEHIND = 0.1
#: Seconds without a new subscriber after which all are taken to have connected.
_SETTLE = 0.5


class Player:
    """Plays some of a bag's topics. What it must pass over, it tells to `say`."""

    def __init__(self, node: Node, bag: Bag, topics: Collection[str], say: Callable[[str], object]) -> None:
        self._bag = bag
        self._clock = node.create_publisher(Clock, "/clock", _DEPTH)
        self._publishers: dict[str, Publisher] = {}
        for name in sorted(set(topics) - {"/clock"}):
            try:
                self._publishers[name] = _advertise(node, name, bag.topics[name])
            except InputError as error:
                say(f"passing over {name}: {error}")
        if not self._publishers:
            raise InputError("the bag has no topic that can be played")

    def wait_for_subscribers(self, needed: Collection[str]) -> None:
        """Return once each needed topic has a subscriber, or any has if none is needed, and no more are coming."""
        if missing := sorted(set(needed) - set(self._publishers)):
            raise InputError(f"{missing[0]} cannot be played, and the monitor needs it")
        before: dict[str, int] = {}
        while True:
            counts = {name: publisher.get_subscription_count() for name, publisher in self._publishers.items()}
            if counts == before and any(counts.values()) and all(counts[name] for name in needed):
                return
            before = counts
            time.sleep(_SETTLE)

    def play(self, rate: float) -> None:
        """Play once through. /clock ends with the last message, so the bag's end is no silence of its sources."""
        now, due = 0, time.monotonic()
        for topic, arrival, data in self._bag.messages(self._publishers):
            while gap := arrival - now:
                if now and 0 < gap <= _LONGEST_GAP:
                    gap = min(gap, _CLOCK_STEP)
                    due = _sleep_until(due + gap / SECOND / rate)
                now += gap
                self._clock.publish(Clock(clock=Time(sec=now // SECOND, nanosec=now % SECOND)))
            is_status = self._bag.topics[topic].type_name == STATUS
            self._publishers[topic].publish(upgrade_status(data) if is_status else data)
        for publisher in (self._clock, *self._publishers.values()):
            publisher.wait_for_all_acked(Duration(seconds=0.1))


def _sleep_until(moment: float) -> float:
    """Return the moment from which to count on."""
    now = time.monotonic()
    if moment > now:
        time.sleep(moment - now)
    return max(moment, now - _MOST_BEHIND)


def _advertise(node: Node, name: str, topic: BagTopic) -> Publisher:
    generated = message_class(topic.type_name)
    if _differs_from_installed(topic):
        raise InputError(f"its {topic.type_name} has other fields than the installed one, and would be misread")
    durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE
    try:
        return node.create_publisher(generated, name, QoSProfile(depth=_DEPTH, durability=durability))
    except NameValidationException:
        raise InputError("ROS 2 does not allow that name") from None


def _differs_from_installed(topic: BagTopic) -> bool:
    with suppress(InputError):  # A definition that cannot be read shows no difference.
        recorded = layout_of(topic.type_name, topic.definition)
        return recorded != layout_of(topic.type_name) and not is_upgradable(recorded)
    return False
