"""What a source's scores and stated uncertainty show about the source itself: their scale, and a fall as in fog."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.existence.evidence import logit
from uncertainty_monitor.belief.records import IN_VIEW, TENTATIVE, State
from uncertainty_monitor.belief.visibility.blindness import vanishing_evidence
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import BEYOND, BLINDNESS, COASTING_TIME, FEW, PRIOR, RECENT, SAG, USUAL
from uncertainty_monitor.detections import Record


@compiled
def update_scores(state: State, index: int, elapsed: float) -> None:
    """Learn from the latest frame of source `index`, and settle its `uncertainty` and its `drift`."""
    source = state.sources[index]
    steady = weight = scores = logits = certainty = stake = 0.0
    for number in range(state.scene[0].tracks):
        track, own = state.tracks[number], state.source_tracks[number, index]
        if track.frame_group != source.frame_group:
            continue
        detected = own.detected == source.time and not own.repaired
        # Each is weighted by its score, so that clutter counts for little, and for nothing if others miss it.
        if detected and own.detections >= FEW and (track.log_odds > PRIOR or track.phase != TENTATIVE):
            steady, weight, scores = steady + 1, weight + own.score, scores + own.score**2
            logits, certainty = logits + own.score * logit(own.score), certainty + own.score * own.certainty
        if track.phase != TENTATIVE:
            source.informed = source.time if detected else source.informed
            if stake < BLINDNESS and track.along > 0 and (detected or own.visibility == IN_VIEW):
                stake += vanishing_evidence(track, 1.0)
    if weight:
        # It takes as many weak objects ahead to show fog as lost ones to show blindness. One strong one clears it.
        may_sink = stake >= BLINDNESS or _others_have_fallen(state, index)
        _follow(source, scores / weight, certainty / weight, may_sink, elapsed)
        # Fog must not become usual, however long it lasts. Nor may one weak object set the scale.
        if not _has_fallen(source, scores / weight):
            _learn(source, scores / weight, logits / weight, steady >= FEW, elapsed)
    _settle(source, stake >= BLINDNESS)


@compiled
def _follow(source: Record, level: float, certainty: float, may_sink: bool, elapsed: float) -> None:
    if not source.recent_score:
        source.recent_score = level
    if may_sink or level > source.recent_score:
        source.recent_score += (1 - math.exp(-elapsed / RECENT)) * (level - source.recent_score)
    if may_sink or certainty > source.certainty:
        source.certainty = certainty


@compiled
def _learn(source: Record, level: float, level_logit: float, several: bool, elapsed: float) -> None:
    """Each is a plain mean at first, and later a fading one. One or two objects move the scale late and slowly."""
    source.score_seconds = min(source.score_seconds + elapsed, USUAL)
    source.usual_score += elapsed / source.score_seconds * (level - source.usual_score)
    if several or source.score_seconds > USUAL / FEW:
        source.logit_seconds = min(source.logit_seconds + elapsed, USUAL)
        share = elapsed / (source.logit_seconds if several else max(source.logit_seconds, USUAL / FEW))
        source.usual_logit += share * (max(level_logit, PRIOR / 2) - source.usual_logit)


@compiled
def _settle(source: Record, telling: bool) -> None:
    fall = (1 - source.recent_score / source.usual_score) / SAG if source.usual_score else 0.0
    reference = source.calibrated_score or source.usual_score
    source.drift = abs(1 - source.recent_score / reference) if source.usual_score and (telling or source.fault) else 0.0
    # A source that reports only clutter says nothing of the scene. Its predicted failure counts even so, from the
    # threshold until the frame that ends it.
    failing = 2 * source.predicted_failure >= 1
    informed = source.time - source.informed <= COASTING_TIME or failing or source.was_failing
    source.uncertainty = min(max(1 - source.certainty, fall, source.predicted_failure), 1.0) if informed else np.nan
    source.was_failing = failing


@compiled
def _has_fallen(source: Record, level: float) -> bool:
    return bool(level * BEYOND < source.usual_score)


@compiled
def _others_have_fallen(state: State, index: int) -> bool:
    for other, source in enumerate(state.sources):
        informed = other != index and source.voting and source.supplies and source.uncertainty >= 0
        if informed and _has_fallen(source, source.recent_score):
            return True
    return False
