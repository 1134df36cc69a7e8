"""The vehicle's frame, for `init`. A 3D source that no transform joins to it cannot show that the path is clear."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.frames import FIXED_FRAMES, TfBuffer, plain
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.offline.survey.tracks import opening, transform_topics
from uncertainty_monitor.wire import read_transforms
from uncertainty_monitor.wiring import TF_STATIC

#: The last parts of the names that REP 105 and REP 120 give a vehicle's own frame, the better first.
_BASES = ("base_link", "base_footprint")


class _Tree:
    """The frames that the start of a bag's /tf and /tf_static hold."""

    def __init__(self, bag: Bag, sources: Collection[str]) -> None:
        self._frames = TfBuffer()
        self.names: set[str] = set()
        self._with_moving_child: set[str] = set()
        # The sources' topics keep the time, since static transforms may all be logged at 0.
        for topic, arrival, data, _ in opening(bag, [*sources, *transform_topics(bag)]):
            if topic in sources:
                continue
            with suppress(MalformedMessageError):
                transforms = read_transforms(data)
                self._frames.add_all(transforms, arrival, static=topic == TF_STATIC)
                self.names.update(plain(name) for each in transforms for name in (each.parent, each.child))
                self._with_moving_child.update(plain(each.parent) for each in transforms if topic != TF_STATIC)

    def joins(self, one: str, other: str) -> bool:
        return self._frames.root(one) == self._frames.root(other)

    def may_be_fixed(self, frame: str) -> bool:
        """By its name, or since it is a root that something moves in."""
        moved_in = frame in self._with_moving_child and self._frames.root(frame) == frame
        return moved_in or frame.rpartition("/")[2] in FIXED_FRAMES


def vehicle_frame(bag: Bag, sources: Mapping[str, str], usual: str) -> tuple[str, list[str]]:
    """The vehicle's frame, and notes. `sources` has the frame of each 3D source, by its topic."""
    frames = {topic: plain(frame) or usual for topic, frame in sources.items()}
    if set(frames.values()) <= {usual}:
        return usual, []
    tree = _Tree(bag, sources)
    apart = {topic: frame for topic, frame in frames.items() if not tree.joins(frame, usual)}
    if apart == frames and (chosen := _evident(tree, set(frames.values()), usual)):
        return chosen[0], [chosen[1]]
    return usual, [
        f"No transform in the bag joins {frame} and {usual}, so {topic} cannot show that the path is clear, and the "
        "vehicle will creep where no other source does. Record /tf and /tf_static, or set vehicle.frame."
        for topic, frame in apart.items()
    ]


def _evident(tree: _Tree, frames: set[str], usual: str) -> tuple[str, str] | None:
    """A frame that places every source, and the note on it."""
    for base in _BASES:
        named = [name for name in tree.names if name.rpartition("/")[2] == base]
        joined = [name for name in named if all(tree.joins(name, frame) for frame in frames)]
        if len(joined) == 1:
            return joined[0], f"Set vehicle.frame to {joined[0]}, since transforms join the 3D sources to that."
        if joined:  # Several vehicles share the tree.
            return None
    frame, *others = frames
    if others or tree.may_be_fixed(frame) or "optical" in frame:
        return None
    return frame, (
        f"Set vehicle.frame to {frame}, since no transform in the bag joins that to {usual}. Check that its x axis "
        "points forward, and measure vehicle.front and vehicle.rear from it."
    )
