"""What the monitor decided over one drive, kept compactly, and the figures that follow from it."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.detections import Records
from uncertainty_monitor.offline.replay.moment import Moment, capture
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode, SourceStatus, Status

if TYPE_CHECKING:
    from uncertainty_monitor.monitor import Monitor

#: The SAFE_STOP that the monitor starts in is no safe stop, so it is counted apart.
NOT_READY = "NOT_READY"
STATES = (*(mode.name for mode in Mode), NOT_READY)

_STEP = np.dtype([("seconds", "<f8"), ("speed", "<f8"), ("risk", "<f8"), ("limit", "<f8"), ("clear", "<f4")])
_SOURCE = np.dtype([("trust", "<f8"), ("healthy", "?")])
_pack_step, _pack_source = struct.Struct("<ddddf").pack, struct.Struct("<d?").pack
#: Statuses come at 20 Hz, so a longer interval is a jump of the clock, and no time was driven.
_JUMP_NS = SECOND


@dataclass(frozen=True)
class ModeChange:
    """A change of mode or readiness. `time` is in seconds into the drive, and `stamp` on the bag's clock."""

    time: float
    stamp: int
    mode: Mode
    ready: bool
    causes: tuple[str, ...]
    #: The code of each cause, as Cause.msg has them.
    codes: tuple[int, ...]

    @property
    def state(self) -> str:
        """One of STATES."""
        return self.mode.name if self.ready else NOT_READY


class Escalation(NamedTuple):
    """The start of an intervention, or its step to a stop. `place` is that of the change of mode then in force."""

    time: float
    place: int
    causes: tuple[str, ...]
    codes: tuple[int, ...]
    moment: Moment | None


@dataclass
class Outage:
    """A time during which a source was unhealthy, and the first reason given. `end` is None if it never recovered."""

    start: float
    end: float | None
    reason: str


class Timeline:
    """Every status of a drive. Each holds until the next."""

    def __init__(self, sources: Sequence[str]) -> None:
        self.changes: list[ModeChange] = []
        self.escalations: list[Escalation] = []
        self.outages: dict[str, list[Outage]] = {name: [] for name in sources}
        self.last: Status | None = None
        self._elapsed = 0
        self._starting = False
        self._invalid_in_earlier_runs: Counter[str] = Counter()
        self._down: dict[str, Outage] = {}
        self._steps, self._sources, self._latest_sources = bytearray(), bytearray(), b""

    def record(self, status: Status, speed: float, monitor: Monitor | None = None) -> None:
        """Add a status, with the vehicle's speed at the time, and the monitor that is giving it."""
        stamp, mode, ready, last = status.stamp, status.mode, status.ready, self.last
        if 0 <= (interval := stamp - last.stamp if last else 0) <= _JUMP_NS:
            self._elapsed += interval
        elif interval < 0:
            self._invalid_in_earlier_runs = self._invalid()
        seconds = self._elapsed / SECOND
        if last is None or mode != last.mode or ready != last.ready:
            self.changes.append(ModeChange(seconds, stamp, Mode(mode), ready, status.causes, _codes(status)))
            self._starting = ready and mode > Mode.NOMINAL and not (last and last.ready)
            if ready and last and last.ready and mode > last.mode:
                self._escalate(status, seconds, monitor)
        # The DEFENSIVE that the monitor starts through is an intervention only once something calls for it.
        if self._starting and (mode == Mode.SAFE_STOP or _is_called_for(status)):
            self._escalate(status, seconds, monitor)
        self._steps += _pack_step(seconds, speed, status.risk, status.speed_limit, status.clear_distance)
        if last is None or status.sources is not last.sources:
            self._latest_sources = b""
            for source in status.sources:
                self._latest_sources += _pack_source(source.trust, source.healthy)
                if self._down or not source.healthy:
                    self._follow_outage(source, seconds)
        self._sources += self._latest_sources
        self.last = status

    def _escalate(self, status: Status, seconds: float, monitor: Monitor | None) -> None:
        moment, self._starting = capture(monitor, status) if monitor else None, False
        self.escalations.append(Escalation(seconds, len(self.changes) - 1, status.causes, _codes(status), moment))

    def _follow_outage(self, source: SourceStatus, seconds: float) -> None:
        outage = self._down.get(source.name)
        if outage and source.healthy:
            self._down.pop(source.name).end = seconds
        elif not outage and not source.healthy:
            self._down[source.name] = Outage(seconds, None, source.reason)
            self.outages[source.name].append(self._down[source.name])

    def _invalid(self) -> Counter[str]:
        """The monitor counts afresh whenever its clock goes back."""
        latest = {source.name: source.invalid for source in self.last.sources} if self.last else {}
        return self._invalid_in_earlier_runs + Counter(latest)

    @property
    def duration(self) -> float:
        """Seconds driven."""
        return self._elapsed / SECOND

    @property
    def steps(self) -> Records:
        """For each status: `seconds` into the drive, `speed` (NaN if unknown), `risk`, `limit` and `clear` distance."""
        return _view(self._steps, _STEP)

    @property
    def sources(self) -> dict[str, Records]:
        """For each source and status: `trust` and `healthy`."""
        names = [source.name for source in self.last.sources] if self.last else list(self.outages)
        return dict(zip(names, _view(self._sources, _SOURCE).reshape(-1, len(names)).T, strict=True))

    @property
    def safe_stops(self) -> int:
        """How often the monitor stopped the vehicle, once it was ready."""
        return sum(change.state == Mode.SAFE_STOP.name for change in self.changes)

    def summary(self) -> dict[str, Any]:
        """The drive's figures, as summary.json holds them."""
        steps = self.steps
        seconds = np.diff(steps["seconds"], append=self.duration)
        metres = np.nan_to_num(np.abs(steps["speed"]), copy=False, posinf=0)
        metres *= seconds
        starts = np.searchsorted(steps["seconds"], [change.time for change in self.changes])
        states = np.array([STATES.index(change.state) for change in self.changes], np.int8)
        states = states.repeat(np.diff(starts, append=len(steps)))
        invalid = self._invalid()
        reasons = {source.name: source.reason for source in self.last.sources} if self.last else {}
        return {
            "duration": round(self.duration, 3),
            "distance": round(float(metres.sum()), 1) if np.isfinite(steps["speed"]).any() else None,
            "time_share": {state: _share(seconds, states == place) for place, state in enumerate(STATES)},
            "distance_share": {state: _share(metres, states == place) for place, state in enumerate(STATES)},
            "became_ready": any(change.ready for change in self.changes),
            "safe_stops": self.safe_stops,
            "mode_changes": [vars(change) | {"mode": change.mode.name} for change in self.changes],
            "sources": {
                name: {
                    "healthy_share": _share(seconds, source["healthy"]),
                    "invalid": invalid[name],
                    "fault_at_end": reasons.get(name, ""),
                    "outages": [vars(outage) for outage in self.outages[name]],
                }
                for name, source in self.sources.items()
            },
        }


def _view(packed: bytearray, kind: np.dtype[Any]) -> Records:
    """A day's statuses are too many to copy. Nothing more can be recorded while the view is held."""
    return np.frombuffer(memoryview(packed).toreadonly(), kind)


def _codes(status: Status) -> tuple[int, ...]:
    return tuple(detail.code for detail in status.details)


def _is_called_for(status: Status) -> bool:
    return any(cause is None or cause.mode > Mode.NOMINAL for cause in map(Cause.of, _codes(status)))


def _share(amounts: NDArray[np.float64], chosen: NDArray[np.bool_]) -> float | None:
    return round(float(amounts.sum(where=chosen) / total), 5) if (total := amounts.sum()) > 0 else None
