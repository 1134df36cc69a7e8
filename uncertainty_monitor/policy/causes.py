"""Every reason to leave NOMINAL: its code, its effect, and what the operator is told."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from uncertainty_monitor.detections import Label
from uncertainty_monitor.status import CauseDetail, Mode, SourceStatus

#: What a cause calls an object of each class.
NOUNS = {label: label.name.lower() for label in Label} | {
    Label.UNKNOWN: "object",
    Label.OVER_DRIVABLE: "low object",
    Label.UNDER_DRIVABLE: "overhead object",
}


def with_article(noun: str) -> str:
    """As in "a car" and "an animal"."""
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


class Effect(Enum):
    """What a cause does, and the mode that this takes."""

    #: The vehicle may not start. That ends by itself.
    WAIT = Mode.SAFE_STOP, "wait"
    #: It must stop, and that latches.
    STOP = Mode.SAFE_STOP, "stop"
    #: Redundancy or an input is lost, so the speed is capped.
    CAP = Mode.DEFENSIVE, "cap"
    #: The clear distance is short, so the speed is what can stop within it.
    SLOW = Mode.DEFENSIVE, "slow"
    #: It only explains the mode in force.
    NOTE = Mode.NOMINAL, "note"


_WAIT, _STOP, _CAP, _SLOW, _NOTE = Effect


class Cause(Enum):
    """Most severe first. The codes are those of Cause.msg, and never change their meaning."""

    SHUT_DOWN = 1, _WAIT, "the monitor has shut down"
    NO_CLOCK = 2, _WAIT, "use_sim_time is set, but nothing has come on /clock. Play the bag with --clock, or unset it"
    TWO_CLOCKS = 3, _WAIT, "/clock keeps going back, so two programs publish it. Stop one of them"
    NOT_READY = 4, _WAIT, "waiting for healthy perception"

    PERCEPTION_LOST = 20, _STOP, "no healthy source covers the path"
    MONITOR_BROKEN = 21, _STOP, "the monitor has kept failing ({error}). Restart it, and report this"
    BLINDNESS_LASTS = 22, _STOP, "nothing has been seen ahead for {seconds:.1f} s since all vanished. Check the sensors"
    UNCERTAINTY_LASTS = 23, _STOP, "the whole scene has been uncertain for {seconds:.1f} s. Check sensors and weather"
    DRIVER_INATTENTIVE = 24, _STOP, "the driver has not been ready to take over for {seconds:.1f} s ({why})"
    LIMIT_IGNORED = 26, _STOP, "the vehicle has not kept to a limit of {limit:.1f} m/s. Check who drives it, and how"
    LATCHED = 25, _STOP, "held until reset is called. The stop was for {name}"

    PERCEPTION_INTERRUPTED = 40, _CAP, "no healthy source covers the path, so a stop follows unless one returns"
    MONITOR_ERROR = 41, _CAP, "the monitor failed ({error}), so the trusted source's objects go out unchecked"
    MONITOR_STALLED = 42, _CAP, "the monitor itself did not run for {seconds:.2f} s. Check the computer's load"
    OUTPUT_UNHEARD = 53, _CAP, "the monitor's output does not arrive: {why}"
    SCENE_VANISHED = 43, _CAP, "all that was ahead, or all but what is close, vanished at once and has not come back"
    SCENE_UNCERTAIN = 44, _CAP, "every source is unsure of the whole scene (uncertainty {uncertainty:.2f})"
    NO_SECOND_OPINION = 45, _CAP, "a source has failed, and the path is left without a second opinion"
    SOURCES_DISAGREE = 46, _CAP, "{source} is sure of objects that the only other sensor misses. Check both"
    OBJECTS_WITH_NAN = 47, _CAP, "{source} keeps sending detections with no usable place, so objects may be missing"
    EGO_STALE = 48, _CAP, "the vehicle's speed is unknown: {topic} {why}"
    EGO_CONTRADICTED = 49, _CAP, "the standing objects contradict {topic}. Check its units, signs and frame"
    TRANSFORM_STALE = 50, _CAP, "the transform from {frame} to {vehicle} has stopped, and {source} needs it"
    NO_TRANSFORM = 51, _CAP, "no transform joins {frame} and {vehicle}, so {source} cannot show that the path is clear"
    NO_CAMERA_INFO = 52, _CAP, "{topic} has given no calibrated CameraInfo, so {source} cannot confirm 3D objects"

    HELD_AT_REST = 70, _SLOW, "held at rest for {object}. Check that the way is clear"
    LOST_OBJECT = 71, _SLOW, "{object} was lost from sight, and may still be there"
    CAMERA_ONLY_OBJECT = 72, _SLOW, "{source} sees {object} that no 3D source reports"
    WITHHELD_OBJECT = 73, _SLOW, "{object} is not published, but is real with probability {existence:.2f}"
    DOUBTFUL_OBJECT = 74, _SLOW, "{object} may be wrong: it is real with probability {existence:.2f}"
    UNCERTAIN_PLACE = 75, _SLOW, "{object} may be in the way: its place is uncertain by {deviation:.1f} m"
    PATH_UNSEEN = 76, _SLOW, "the path is not in view of sources that would see both vehicles and people"
    SHORT_SIGHT = 77, _SLOW, "{source} sees only {distance:.0f} m along the path. Check its range and field_of_view"
    LOW_RATE = 78, _SLOW, "{source} sends too seldom for this speed: its data gets {age:.1f} s old"

    SOURCE_UNHEALTHY = 100, _NOTE, "{source} is {reason}"
    RECOVERING = 101, _NOTE, "waiting for {seconds:.1f} s without a cause. The last was {name}"
    RELAPSED = 102, _NOTE, "staying cautious for some seconds, since this is the second time. The last cause was {name}"
    PAST_A_LIMIT = 103, _NOTE, "input on {topic} is refused, since {why}"
    NEW_RUN = 104, _NOTE, "the clock went back, so this is a new run"
    CLOCK_STOPPED = 105, _NOTE, "/clock has stood still for {seconds:.1f} s"

    def __init__(self, code: int, effect: Effect, text: str) -> None:
        self.code, self.effect, self.text = code, effect, text
        self.mode: Mode = effect.value[0]
        self.place = len(type(self).__members__)

    @staticmethod
    def of(code: int) -> Cause | None:
        """The cause with this code, unless it is a later version's."""
        return _BY_CODE.get(code)

    def found(self, source: str = "", object_id: int = 0, **details: object) -> Finding:
        """This cause, with its text filled in."""
        return Finding(self, self.text.format(source=source, **details), source, object_id)


class Finding(NamedTuple):
    """A cause that stands, with the source and the object that it concerns, if any."""

    cause: Cause
    text: str
    source: str
    object_id: int


_BY_CODE = {cause.code: cause for cause in Cause}


class CauseHistory:
    """Remembers when each cause began."""

    def __init__(self) -> None:
        self._since: dict[tuple[int, str, int], int] = {}

    def explain(
        self, findings: Sequence[Finding], sources: Sequence[SourceStatus], now: int
    ) -> tuple[tuple[str, ...], tuple[CauseDetail, ...]]:
        """A status's `causes` and `details`. A source's fault comes from its own entry, so that the two agree."""
        if not findings:
            self._since.clear()
            return (), ()
        unhealthy = (
            Cause.SOURCE_UNHEALTHY.found(each.name, reason=each.reason) for each in sources if not each.healthy
        )
        findings = [*findings, *unhealthy]
        keys = [(finding.cause.code, finding.source, finding.object_id) for finding in findings]
        since = self._since = {key: self._since.get(key, now) for key in keys}
        return tuple([finding.text for finding in findings]), tuple([CauseDetail(*key, since[key]) for key in keys])
