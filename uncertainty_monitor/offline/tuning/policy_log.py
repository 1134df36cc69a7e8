"""A log of the policy's inputs. Tracking does not depend on the policy, so a log can be replayed to any other."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.belief.records import BELIEF
from uncertainty_monitor.belief.visibility.sight import Sight
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import REST
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Records
from uncertainty_monitor.policy.causes import Finding
from uncertainty_monitor.policy.policy import Policy
from uncertainty_monitor.status import NOMINAL, SAFE_STOP, Mode

#: The arguments of Policy.assess, with the count of the beliefs in their place.
_Assessment = tuple[int, float, float, float, int]
#: The assessments since the last decision, the arguments of Policy.decide, and whether only a worried policy is asked.
_Decision = tuple[list[_Assessment], list[Finding], Sight, float, int, bool, bool]
#: Decisions come at 20 Hz, so a longer interval is a jump of the clock, in which nothing was driven.
_JUMP_NS = SECOND


class PolicyScore(NamedTuple):
    """A policy's figures over some driving. Distances are in metres, at the top speed where the speed is unknown."""

    distance: float = 0.0
    nominal: float = 0.0
    errors: int = 0
    unwarned: int = 0
    stops: int = 0
    #: The errors that the objects' own error probabilities say were to be expected in NOMINAL.
    expected: float = 0.0

    @property
    def cost(self) -> float:
        """What tuning minimises. Errors are few and come in runs, so alone they would reward a lucky policy."""
        return self.unwarned + self.expected

    @property
    def availability(self) -> float:
        """The share of the distance that was driven in NOMINAL."""
        return self.nominal / self.distance if self.distance else 1.0


def total(outcomes: list[PolicyScore]) -> PolicyScore:
    """All of them together."""
    return PolicyScore(*map(sum, zip(*outcomes, strict=True)))


@dataclass
class PolicyLog:
    """One run of the monitor."""

    decisions: list[_Decision] = field(default_factory=list)
    beliefs: bytearray = field(default_factory=bytearray)
    #: By the place of the decision that follows them: the errors in the way, as found and as expected.
    marks: list[tuple[int, int, float]] = field(default_factory=list)

    def modes(self, config: Config) -> list[Mode]:
        """The mode after each decision, under these parameters. A latched stop is reset as soon as that is allowed."""
        policy, modes = Policy(config), []
        beliefs, start = np.frombuffer(self.beliefs, BELIEF), 0
        for assessments, faults, sight, speed, now, blind, if_worried in self.decisions:
            for count, uncertainty, blind_beyond, then, time in assessments:
                policy.assess(beliefs[start : (start := start + count)], uncertainty, blind_beyond, then, time)
            if not if_worried or policy.worried:
                policy.decide(faults, sight, speed, now, blind=blind)
            modes.append(policy.mode)
            if policy.latched and not if_worried and policy.reset()[0]:
                policy.decide(faults, sight, speed, now, blind=blind)
        return modes


class PolicyScorer:
    """Scores policies on a stretch of a log. Start-up, with its first dwell, is left out."""

    def __init__(self, log: PolicyLog, config: Config, *, half: int | None = None, faulty: bool = False) -> None:
        """`half` picks the earlier (0) or the later (1) half. With `faulty` input, caution costs nothing."""
        self._log, self._faulty = log, faulty
        assessments, _, _, speeds, times, blind, _ = zip(*log.decisions, strict=True)
        ready = times[blind.index(False)] if False in blind else math.inf
        counted = np.array(times) >= ready + config.policy.recovery_dwell * SECOND
        if half is not None:
            seen = np.cumsum([sum(assessment[0] for assessment in each) for each in assessments])
            counted &= (2 * seen > seen[-1]) == half
        intervals = np.diff(times, append=times[-1])
        speed = np.nan_to_num(np.abs(speeds), nan=config.vehicle.max_speed)
        self._metres = speed * intervals / SECOND * (counted & (intervals <= _JUMP_NS) & (speed >= REST))
        places, *amounts = np.reshape(log.marks, (-1, 3)).T
        self._errors, self._expected = (
            np.bincount(places.astype(int), each, len(times) + 1)[:-1] * counted for each in amounts
        )
        self._counted = counted

    def outcome(self, config: Config) -> PolicyScore:
        """Replay the log to the policy of these parameters."""
        modes = np.array(self._log.modes(config), np.int8)
        nominal, stopped = modes == NOMINAL, modes == SAFE_STOP
        errors = PolicyScore(
            errors=int(self._errors.sum()),
            unwarned=int(self._errors @ nominal),
            expected=float(self._expected @ nominal),
        )
        if self._faulty:
            return errors
        stops = int((stopped[1:] & ~stopped[:-1] & self._counted[1:]).sum())
        return errors._replace(distance=float(self._metres.sum()), nominal=float(self._metres @ nominal), stops=stops)


class LoggingPolicy(Policy):
    """Takes the policy's place, and only logs its inputs."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.log = PolicyLog()
        #: Set before objects are assessed: how many errors they put in the way, and what gives those expected.
        self.pending: tuple[int, Callable[[Records], float]] | None = None
        self._assessments: list[_Assessment] = []
        self._asked = False

    @property
    def worried(self) -> bool:
        """Always true, so that the next decision is logged. A replay skips it for a policy where this is false."""
        self._asked = True
        return True

    def assess(self, beliefs: Records, uncertainty: float, blind_beyond: float, speed: float, time: int) -> None:
        """Log the objects."""
        self.log.beliefs += beliefs.tobytes()
        self._assessments.append((len(beliefs), uncertainty, blind_beyond, speed, time))
        if self.pending:
            (errors, expect), self.pending = self.pending, None
            self.log.marks.append((len(self.log.decisions), errors, expect(beliefs)))

    def decide(self, faults: list[Finding], sight: Sight, speed: float, now: int, *, blind: bool) -> None:
        """Log the faults."""
        self.log.decisions.append((self._assessments, faults, sight, speed, now, blind, self._asked))
        self._assessments, self._asked = [], False
