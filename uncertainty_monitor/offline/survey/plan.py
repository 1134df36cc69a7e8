"""Which of a bag's paths is the planner's, for `init`. A trail of where the vehicle has been has the same type."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice, pairwise

import numpy as np

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.offline.replay.drive import layout_in
from uncertainty_monitor.wire import plan_reader

#: The ends of the names of Autoware's final trajectory, now and formerly, and of Nav2's plan.
_USUAL = ("/planning/trajectory", "/planning/scenario_planning/trajectory", "/plan")
_PLANNED = {"plan", "planned", "planner", "planning"}
_TRAILS = {"odom", "odometry", "slam", "mapping", "localization", "history", "trail", "driven", "traveled", "travelled"}
_DRAFTS = {"debug", "candidate", "candidates", "predicted"}
_SAMPLE_SIZE = 50
#: Metres within which a path starts or ends where the one before it did.
_SAME_POINT = 0.1


def planners_topic(bag: Bag, words: Mapping[str, set[str]]) -> tuple[str, list[str]]:
    """The best of these topics, given the words of each name, and notes on those that were turned down before it."""

    def rank(topic: str) -> tuple[int, bool, bool, int]:
        usual = next((place for place, end in enumerate(_USUAL) if f"/{topic}".endswith(end)), len(_USUAL))
        return usual, not _is_trajectory(bag, topic), not words[topic] & _PLANNED, len(topic)

    notes: list[str] = []
    for topic in sorted(words, key=rank):
        if not (objection := _objection(bag, topic, words[topic])):
            return topic, notes
        notes.append(f"{topic} is not taken for trajectory.topic: {objection}.")
    return "", notes


def _objection(bag: Bag, topic: str, words: set[str]) -> str:
    if words & (_TRAILS | _DRAFTS):
        return "by its name it is not the path that the vehicle is to follow"
    try:
        read, plans = plan_reader(layout_in(bag, topic)), []
    except InputError as error:
        return str(error).removesuffix(".")
    for _, _, data in islice(bag.messages([topic]), min(_SAMPLE_SIZE, bag.topics[topic].count)):
        with suppress(MalformedMessageError):
            plans.append(read(data).points)
    if not plans:
        return "its messages cannot be read"
    grows = shrinks = 0
    for before, after in pairwise(points for points in plans if len(points)):
        same_start, same_end = np.linalg.norm(after[[0, -1]] - before[[0, -1]], axis=1) < _SAME_POINT
        grows += same_start and len(after) > len(before)
        shrinks += same_end and not same_start and len(after) < len(before)
    if grows > max(shrinks, len(plans) // 2):
        return "it grows from a fixed start, as the trail of where the vehicle has been does"
    if not (words & _PLANNED or _is_trajectory(bag, topic) or shrinks > max(grows, 2)):
        return "neither its name nor its points show that it lies ahead of the vehicle"
    return ""


def _is_trajectory(bag: Bag, topic: str) -> bool:
    return bag.topics[topic].type_name.endswith("/Trajectory")
