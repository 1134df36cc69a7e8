"""Times and durations are integer nanoseconds, as in ROS."""

SECOND = 10**9
#: A time that is never reached, and that still fits in 64 bits when a duration is added.
FOREVER = 2**62
