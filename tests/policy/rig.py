"""A policy on its own: told of objects and faults directly, ten times a second."""

import math

import numpy as np

from uncertainty_monitor.belief.records import BELIEF
from uncertainty_monitor.belief.visibility.sight import Sight
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.detections import Label
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.policy.policy import Policy

SECOND = 10**9
WAITING = Cause.NOT_READY.found()
LOST = Cause.PERCEPTION_LOST.found("any")
ALONE = Cause.NO_SECOND_OPINION.found("any")
ALL_IN_SIGHT = Sight(math.inf, 0.0, 0, 0.0, 1)


def configured(**parameters):
    return parse({"sources.any.topic": "/any"} | {name.replace("__", "."): each for name, each in parameters.items()})


def at(seconds):
    return round((1000 + seconds) * SECOND)


def thing(ahead, aside=0.0, label=Label.PEDESTRIAN, error=0.0, **fields):
    """A standing point that far from the bumper and from the path's middle. It is published unless `fields` differ."""
    place = {"x": ahead + 3.5, "y": aside, "ahead": ahead, "aside": aside}
    return place | {"label": label, "existence": 1 - error, "error_probability": error} | fields


def beliefs(*things):
    rows = np.zeros(len(things), BELIEF)
    for row, fields in zip(rows, things, strict=True):
        for name, value in fields.items():
            row[name] = value
    return rows


class Rig:
    def __init__(self, speed=10.0, **parameters):
        self.policy, self.speed, self.now = Policy(configured(**parameters)), speed, at(0)

    def step(self, *things, faults=(), uncertainty=math.nan, blind_beyond=math.inf, seconds=0.1, blind=False):
        self.now += round(seconds * SECOND)
        self.policy.assess(beliefs(*things), uncertainty, blind_beyond, self.speed, self.now)
        self.policy.decide(list(faults), ALL_IN_SIGHT, self.speed, self.now, blind=blind)
        self.policy.published()
        return self.policy

    def hold(self, seconds, *things, **told):
        """Two decisions on the same evidence, that far apart."""
        self.step(*things, **told)
        return self.step(*things, seconds=seconds, **told)

    def reset(self):
        return self.policy.reset()


def driving(speed=10.0, **parameters):
    rig = Rig(speed, **parameters)
    rig.hold(1)
    return rig


def codes(policy):
    return [finding.cause for finding in policy.findings]
