"""The parameters of `recorder_node`, which `mine` shares."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from uncertainty_monitor.config import params
from uncertainty_monitor.config.schema import Group, Number, listed, number, validate
from uncertainty_monitor.errors import InputError

NODE = "uncertainty_recorder"


class Triggers(Group):
    """What makes a corner case, besides a safe stop. A count of 0 turns its trigger off."""

    defensive: bool = Field(default=True, description="A change from NOMINAL to DEFENSIVE.")
    uncertain: int = number(3, "objects", "Detected in one frame, and neither likely real nor likely not.", ge=0)
    flicker: int = number(3, "objects", "Lost in plain view, or found again, in one frame.", ge=0)
    disagreement: int = number(4, "objects", "Affirmed by one source, and missed in view by another.", ge=0)
    failure: bool = Field(default=True, description="A source's predicted failure reaches its failure_threshold.")


class Mining(Group):
    """The clips of `mine`. They are tighter than the recorder's, since they share a budget and the bag remains."""

    before: Number = number(2.0, "s", "How long before its trigger a mined clip starts.", ge=0, le=3600)
    after: Number = number(1.0, "s", "How long after its trigger it ends.", gt=0, le=3600)


class RecorderSettings(Group):
    """What is recorded, where, and how much."""

    folder: str = Field(default="~/.ros/clips", min_length=1, description="Where the clips go.")
    monitor: str = Field(default=params.NODE, min_length=1, description="The monitor's node name.")
    topics: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(
        default=(), description="What to record besides the monitor's inputs and outputs, such as images."
    )
    before: Number = number(3.0, "s", "How long before its trigger a clip starts.", ge=0, le=3600)
    after: Number = number(2.0, "s", "How long after its trigger it ends.", gt=0, le=3600)
    longest: Number = number(30.0, "s", "Clips merge up to this length.", gt=0, le=7200)
    clips_per_hour: int = number(20, "", "The rate limit. A safe stop is exempt.", ge=0)
    memory: Number = number(1000.0, "MB", "For messages, in the ring and on their way to the disk.", ge=1)
    quota: Number = number(20000.0, "MB", "For finished clips. The oldest go first, and a safe stop's never.", gt=0)
    triggers: Triggers = Triggers()
    mining: Mining = Mining()

    @model_validator(mode="after")
    def _holds_a_clip(self) -> RecorderSettings:
        if self.longest < self.before + self.after:
            raise ValueError("longest is less than before and after together. Raise it")
        return self


def settings_in(path: Path, monitor: str = "") -> RecorderSettings:
    """Those that a parameter file gives the recorder beside this monitor. It need not name the recorder."""
    given = params.given_to(path, NODE, monitor)
    try:
        return validate(RecorderSettings, given)
    except InputError as error:
        raise InputError(f"{path}: {NODE}: {error}") from None
