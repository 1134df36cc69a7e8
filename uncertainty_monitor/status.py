"""What the monitor has decided, as MonitorStatus.msg, SourceStatus.msg and Cause.msg define it."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple


class Mode(IntEnum):
    """How the vehicle may drive. A higher mode is more cautious."""

    NOMINAL = 0
    DEFENSIVE = 1
    SAFE_STOP = 2


#: Looking a member up in its enumeration is slow enough to show in a replay.
NOMINAL, DEFENSIVE, SAFE_STOP = Mode


class SourceStatus(NamedTuple):
    """One source. `reason` says why it is not healthy, and is empty if it is."""

    name: str
    healthy: bool
    trust: float
    reason: str
    #: Seconds from its stamps to their arrival, as is usual for it. A clock offset shows here.
    lag: float
    #: Malformed messages and defective detections so far.
    invalid: int


class CauseDetail(NamedTuple):
    """One of a status's causes, for a program to read."""

    #: A constant of Cause.msg.
    code: int
    #: The source and the monitor's id of the object that it concerns: empty and 0 where there is none.
    source: str
    object_id: int
    #: Since when it has stood, on the monitor's clock in nanoseconds.
    since: int


class Status(NamedTuple):
    """One decision. `stamp` is the monitor's time in nanoseconds."""

    stamp: int
    mode: Mode
    ready: bool
    #: Whether the stop waits for `reset`.
    latched: bool
    risk: float
    speed_limit: float
    trusted_source: str
    causes: tuple[str, ...]
    sources: tuple[SourceStatus, ...]
    #: Whether comfortable braking will not do for this stop.
    emergency: bool = False
    #: Whether the driver is asked to take over.
    take_over: bool = False
    #: Whether the decision is only reported, and commands nothing.
    shadow: bool = False
    #: Metres from the bumper along the path that are known to be clear. Infinite when nothing bounds them.
    clear_distance: float = math.inf
    #: Whether `reset` would release a stop now.
    can_reset: bool = False
    #: One for each of `causes`, in their order.
    details: tuple[CauseDetail, ...] = ()
    #: Since when the mode has been this one, on the clock of `stamp`.
    mode_since: int = 0
    #: In SAFE_STOP, what `reset` waits for, if anything.
    reset_refusal: str = ""
    #: The names of the sources that an operator has taken out of service.
    out_of_service: tuple[str, ...] = ()
