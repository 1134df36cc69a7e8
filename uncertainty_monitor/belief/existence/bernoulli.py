"""The existence filter, in log-odds, and the choice of what is published.

    L = PRIOR + Σ_s (evidence_s + history_s) / 2 × reliability_s / (the sources on the sensor of s)
    r = 1 / (1 + exp(-L))

The sum is taken anew at each frame, so a source that fails takes all that it said with it at once. An object is
published if withholding it would cost more than a ghost does: r × cost ≥ 1 - r.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.belief.existence.learned import HOPELESS, describe, feature_count, predict
from uncertainty_monitor.belief.existence.life_cycle import advance, demote
from uncertainty_monitor.belief.records import IN_VIEW, NEVER, OUT_OF_VIEW, TENTATIVE, ContentFault, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import FEW, LIFETIME, MISS_COST, MISS_COST_ASIDE, PRIOR
from uncertainty_monitor.detections import Record, Records

_MISPLACING = ContentFault.OFFSET.value, ContentFault.GHOSTING.value


class Odds(NamedTuple):
    """A track's log-odds. `plain` ignores stated uncertainty, and in `weighted` an unsure source yields to a surer."""

    plain: float
    weighted: float
    #: Those of the recent frames alone, which is what a fitted model takes.
    recent: float
    #: 1 less the stated uncertainty of the surest source, or -1 if none with a vote has ever detected it.
    certainty: float


@compiled
def update_existence(state: State) -> None:
    """Settle every track's existence, its phase, and whether it is published."""
    scene, sources = state.scene[0], state.sources
    row = np.empty(feature_count(len(sources)), np.float32)
    for number in range(scene.tracks):
        track, source_tracks = state.tracks[number], state.source_tracks[number]
        _note_presence(track, source_tracks, sources)
        odds = add_up(source_tracks, sources, scene.time - track.born + scene.elapsed)
        if len(state.trees) and track.in_image == scene.trees_in_image:
            if odds.recent < HOPELESS:
                track.learnt = 0.0
            elif track.present or track.published:
                describe(row, track, source_tracks, sources, odds.recent, scene.time)
                track.learnt = max(predict(state.trees, row), HOPELESS) - odds.plain
        track.log_odds, track.certainty = odds.plain + track.learnt, abs(odds.certainty)
        likely = sigmoid(odds.weighted + track.learnt)
        track.existence = 0.5 + (likely - 0.5) * odds.certainty if odds.certainty >= 0 else 0.0
        # An object that only a misplacing source has ever reported is not lost when that source loses its vote.
        if odds.certainty < 0 and sources[track.source].fault in _MISPLACING:
            demote(track)
        advance(track, scene, sources[track.source])
        if track.near and track.phase != TENTATIVE:  # Misses come in runs, and must not make the planner drop it.
            track.existence = max(track.existence, 0.5 + (track.last_existence - 0.5) * track.certainty)
        track.published = _is_published(track)


@compiled
def add_up(source_tracks: Records, sources: Records, age: float) -> Odds:
    """Bayes' rule over the sources with a vote, for a track that is `age` seconds old."""
    certainty = -1.0
    for index in range(len(sources)):
        if sources[index].voting and source_tracks[index].detected > NEVER:
            certainty = max(certainty, source_tracks[index].certainty)
    plain = weighted = recent = PRIOR
    # A young track has no history yet, so its recent frames stand in for that.
    share = (1 + math.exp(-age / LIFETIME)) / 2
    for index in range(len(sources)):
        own, source = source_tracks[index], sources[index]
        if _contributes(own, source):
            sharing = 0
            for other in range(len(sources)):
                sharing += sources[other].sensor == source.sensor and _contributes(source_tracks[other], sources[other])
            weight = source.reliability / sharing
            evidence, recent = weight * (share * own.evidence + own.history / 2), recent + weight * own.evidence
            sure = own.certainty if own.detected > NEVER else source.certainty
            plain, weighted = plain + evidence, weighted + evidence * (sure / certainty if sure < certainty else 1.0)
    return Odds(plain, weighted, recent, certainty)


@compiled
def sigmoid(log_odds: float) -> float:
    """The probability."""
    return 1 / (1 + math.exp(-log_odds))


@compiled
def _contributes(own: Record, source: Record) -> bool:
    return bool(source.voting and (own.visibility != OUT_OF_VIEW or own.steadiness > 0))


@compiled
def _note_presence(track: Record, source_tracks: Records, sources: Records) -> None:
    """Set the track's flags from the latest frames of the sources with a vote."""
    voters = contributors = detectors = leaving = 0
    track.present, track.in_view, variance = False, False, np.inf
    for index in range(len(sources)):
        own, source = source_tracks[index], sources[index]
        voters += source.voting and track.frame_group in (source.frame_group, source.ground)
        contributors += _contributes(own, source)
        if source.voting and source.frame_group == track.frame_group and own.detected > NEVER:
            detectors, leaving = detectors + 1, leaving + own.leaving
            track.in_view |= own.visibility == IN_VIEW
            if own.detected == source.time:
                track.present, variance = True, min(variance, own.variance if own.variance > 0 else 0.0)
    track.leaving = leaving == detectors > 0
    track.hidden = detectors > 0 and not (track.in_view or track.leaving)
    # A failed source that still supplies the objects must not be vetoed by one that cannot take its place.
    unopposed = contributors == 1 and source_tracks[track.source].log_odds >= 0
    track.alone = voters == 1 or unopposed or sources[track.source].fault != 0
    if track.present:
        track.stated_variance = variance


@compiled
def _is_published(track: Record) -> bool:
    confirmed = track.phase != TENTATIVE
    # Near the path it must be decisively false, whatever the stated uncertainty.
    existence = max(track.existence, sigmoid(track.log_odds) * track.near)
    cost = MISS_COST if track.near else MISS_COST_ASIDE if confirmed else 1.0
    worth_it = existence * (1 + cost) >= 1
    if track.present:
        return bool(track.alone or worth_it)
    # A missed object goes out at its predicted place, which one or two detections do not give.
    predicted = (track.published or (confirmed and track.near)) and (track.near or not track.leaving)
    return bool(worth_it and predicted and track.frames >= FEW and track.unseen <= LIFETIME)
