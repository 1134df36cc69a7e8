"""Times and durations are integer nanoseconds, as in ROS."""

from typing import Any

SECOND = 10**9
#: A time that is never reached, and that still fits in 64 bits when a duration is added.
FOREVER = 2**62


def nanoseconds(stamp: Any) -> int:
    """The time in a builtin_interfaces/Time."""
    return int(stamp.sec * SECOND + stamp.nanosec)
