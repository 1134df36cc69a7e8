"""The kinds of fault, and the syntax of --inject."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError

KINDS = ("silent", "late", "nan", "frozen", "blind", "short_sighted", "offset", "ghosts", "doubtful")
ALL = "all"
_SYNTAX = re.compile(r"(?P<source>.+):(?P<kind>[^:@]+)@(?P<start>\d+(\.\d+)?)(\+(?P<seconds>\d+(\.\d+)?))?")


class Injection(NamedTuple):
    """One of KINDS, in a source or in ALL. `start` is in seconds into the drive, and `seconds` may be infinite."""

    kind: str
    source: str
    start: float
    seconds: float

    def __str__(self) -> str:
        length = f"+{self.seconds:.15g}" if math.isfinite(self.seconds) else ""
        return f"{self.source}:{self.kind}@{self.start:.15g}{length}"

    def affects(self, source: str, seconds: float) -> bool:
        """Whether it is active in this source, this far into the drive."""
        return self.source in (source, ALL) and self.start <= seconds < self.start + self.seconds


def parse(text: str) -> Injection:
    """From SOURCE:KIND@START+SECONDS. Without +SECONDS it lasts to the end."""
    if not (parts := _SYNTAX.fullmatch(text)):
        raise InputError(f"--inject {text}: write SOURCE:KIND@START+SECONDS, such as lidar:silent@10+2")
    return Injection(parts["kind"], parts["source"], float(parts["start"]), float(parts["seconds"] or math.inf))


def check(faults: Sequence[Injection], config: Config) -> None:
    """Refuse an unknown kind or source, or an impossible time."""
    for fault in faults:
        for what, word, known in (("kind", fault.kind, KINDS), ("source", fault.source, (*config.sources, ALL))):
            if word not in known:
                hint = "".join(f" Did you mean {near}?" for near in get_close_matches(word, known, n=1))
                raise InputError(f"--inject {fault}: the {what} must be one of {', '.join(known)}.{hint}")
        if not (0 <= fault.start < math.inf and fault.seconds > 0):
            raise InputError(f"--inject {fault}: it must start at 0 s or later, and last for some time")
