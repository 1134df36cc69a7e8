"""What each source's frames say of each track, as log-likelihood ratios.

    a detection   ℓ = USUAL_EVIDENCE × (logit(score) - PRIOR) / (logit(usual score) - PRIOR), or as calibrated
    a miss        ℓ = log((1 - p_D) / (1 - SHARED_GHOSTS × p_D))
    over t        evidence += (1 - exp(-t / MEMORY)) × (ℓ - evidence), and `history` likewise with LIFETIME

Older frames fade, since a detector's errors last for several frames and repeating one proves little.
"""

from __future__ import annotations

import math

from uncertainty_monitor.belief.records import HIDDEN, IN_VIEW, KINDS, KNOTS, OUT_OF_VIEW, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    BEST_DETECTION_RATE,
    BEYOND,
    DETECTION_RATE,
    FEW,
    LIFETIME,
    MEMORY,
    PRIOR,
    RATE_PRIOR,
    SHARED_GHOSTS,
    SUREST,
    USUAL_EVIDENCE,
)
from uncertainty_monitor.detections import Record


@compiled
def update_evidence(state: State, index: int) -> None:
    """Count the latest frame of source `index`, with what it detected and what it missed."""
    source = state.sources[index]
    # A source whose scores have fallen, as in fog, misses more than usual, so its misses say less.
    clarity = 1 - source.uncertainty if source.uncertainty > 0 else 1.0
    for kind in range(KINDS):
        for visibility in (HIDDEN, IN_VIEW):
            rate = detection_rate(source, kind, visibility) * clarity
            source.miss_ratio[kind, visibility] = math.log((1 - rate) / (1 - SHARED_GHOSTS * rate))
    elapsed = uncounted_time(source)
    fresh, slow = 1 - math.exp(-elapsed / MEMORY), 1 - math.exp(-elapsed / LIFETIME)
    for number in range(state.scene[0].tracks):
        if state.tracks[number].frame_group in (source.frame_group, source.ground):
            _update(state.source_tracks[number, index], state.tracks[number], source, fresh, slow)


@compiled
def uncounted_time(source: Record) -> float:
    """The seconds that the source's latest frame stands for. An outage adds nothing to them."""
    return float(min(source.time - source.counted, FEW * source.period))


@compiled
def detection_rate(source: Record, kind: int, visibility: int) -> float:
    """p_D: how often the source detects a real object of that kind and visibility."""
    hits = source.hits[kind, visibility] + DETECTION_RATE * RATE_PRIOR * (visibility == IN_VIEW)
    return float(min(hits / (source.chances[kind, visibility] + RATE_PRIOR), BEST_DETECTION_RATE))


@compiled
def logit(score: float) -> float:
    """Within the range of KNOTS."""
    return float(min(max(math.log(score / (1 - score)), KNOTS[0]), KNOTS[-1]))


@compiled
def _update(own: Record, track: Record, source: Record, fresh: float, slow: float) -> None:
    detected = own.detected > source.counted
    if detected:
        own.log_odds = _score_as_log_odds(source, track.kind, own.score)
        ratio = own.log_odds - PRIOR
        if own.log_odds > 0:  # An object may have been born here since, so earlier misses do not count.
            own.evidence, own.history = max(own.evidence, 0.0), max(own.history, 0.0)
    elif track.born > source.time + source.period / 2 or source.incomplete:
        return
    else:
        ratio = 0.0 if own.visibility == OUT_OF_VIEW else source.miss_ratio[track.kind, own.visibility]
    own.evidence += fresh * (ratio - own.evidence)
    own.history += slow * (ratio - own.history)
    own.steadiness += slow * (detected - own.steadiness)
    own.best = max(own.best - slow, ratio)


@compiled
def _score_as_log_odds(source: Record, kind: int, score: float) -> float:
    """The log-odds that a detection with this score is real, by its source alone."""
    if BEYOND * source.recent_score < source.usual_score:  # While all its scores are low, a low one says less.
        score = max(score, min(score * source.usual_score / source.recent_score, source.usual_score))
    if not source.calibrated:
        scaled = PRIOR + USUAL_EVIDENCE * (logit(score) - PRIOR) / (source.usual_logit - PRIOR)
        return float(min(max(scaled, -SUREST), SUREST))
    place = logit(score) - KNOTS[0]
    below = min(int(place), len(KNOTS) - 2)
    low, high = source.calibration[kind, below], source.calibration[kind, below + 1]
    return float(low + (place - below) * (high - low))
