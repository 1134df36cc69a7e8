"""What the two storage formats of rosbag2 have in common."""

from __future__ import annotations

import re
from typing import NamedTuple, TypeAlias

#: Topic, arrival in nanoseconds, and the serialized message.
Message: TypeAlias = tuple[str, int, bytes]

#: Up to Iron a policy is stored as its number, and later as its name.
_DURABILITY = re.compile(r"durability: *(\w+)")


class BagTopic(NamedTuple):
    """One recorded topic. `definition` is empty if the bag holds none."""

    name: str
    type_name: str
    definition: str
    count: int  # type: ignore[assignment]  # hides tuple.count
    latched: bool


class Batch(NamedTuple):
    """Messages that lie together in a file. Neither they nor those of a later batch arrived before `floor`."""

    floor: int
    messages: list[Message]


def is_latched(offered_qos_profiles: str) -> bool:
    """Whether every recorded publisher was transient-local, which is when rosbag2 plays a topic so."""
    offered = set(_DURABILITY.findall(offered_qos_profiles))
    return bool(offered) and offered <= {"1", "transient_local"}
