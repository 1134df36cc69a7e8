"""Which of the bags' candidates to keep: the best that are not alike, within a budget. Times are in nanoseconds."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.clips.clip import Clip
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.offline.mine.scan import Candidate, Scan, rank

#: Two candidates with one reason are near-duplicates from this cosine similarity of their descriptors.
_SIMILAR = 0.9
#: A clip that is trimmed to fit the budget is no use below this length.
_SHORTEST = SECOND


class Pick(NamedTuple):
    """A clip to write, from the bag of this name. Its score is that of its best candidate."""

    bag: str
    segment: int
    clip: Clip
    score: float


class Choice(NamedTuple):
    """The clips, the best first, and the counts of the candidates that were left out."""

    picks: list[Pick]
    duplicates: int
    over_budget: int


def choose(scans: Mapping[str, Scan], share: float) -> Choice:
    """All bags share one budget, of this share of their length. Moments that overlap become one clip."""
    left = int(share * sum(scan.length for scan in scans.values()))
    candidates = [(bag, candidate) for bag, scan in scans.items() for candidate in scan.candidates]
    candidates.sort(key=lambda each: rank(each[1].event, each[1].score), reverse=True)
    picks: defaultdict[tuple[str, int], list[Pick]] = defaultdict(list)
    kept: list[Candidate] = []
    descriptors = np.empty((len(candidates), len(candidates[0][1].descriptor) if candidates else 0), np.float32)
    duplicates = 0
    for bag, candidate in candidates:
        if left < _SHORTEST:
            break
        alike = np.flatnonzero(descriptors[: len(kept)] @ candidate.descriptor >= _SIMILAR)
        if any(_reason(kept[other]) == _reason(candidate) for other in alike):
            duplicates += 1
            continue
        descriptors[len(kept)] = candidate.descriptor
        kept.append(candidate)
        neighbours = picks[bag, candidate.segment]
        pick = Pick(bag, candidate.segment, Clip(candidate.start, candidate.end), candidate.score)
        if _cost(pick, neighbours) > left:
            pick = pick._replace(clip=_trimmed(candidate, left))
        left -= _cost(pick, neighbours)
        touched = _touched(pick, neighbours)
        neighbours[:] = [*(other for other in neighbours if other not in touched), _merged([pick, *touched])]
    chosen = [pick for neighbours in picks.values() for pick in neighbours]
    for pick in chosen:
        events = scans[pick.bag].events[pick.segment]
        first = bisect_left(events, pick.clip.start, key=lambda event: event.time)
        for event in events[first : bisect_right(events, pick.clip.end, key=lambda event: event.time)]:
            pick.clip.add(event)
    chosen.sort(key=lambda pick: rank(pick.clip.cause, pick.score), reverse=True)
    return Choice(chosen, duplicates, len(candidates) - len(kept) - duplicates)


def _reason(candidate: Candidate) -> str:
    """Its cause without the figures. The triggers that count objects often fire together, and are one reason."""
    return "" if candidate.event.objects else re.sub(r"[\d.]+", "", candidate.event.text)


def _touched(pick: Pick, others: list[Pick]) -> list[Pick]:
    return [other for other in others if other.clip.start <= pick.clip.end and pick.clip.start <= other.clip.end]


def _merged(picks: list[Pick]) -> Pick:
    clip = Clip(min(pick.clip.start for pick in picks), max(pick.clip.end for pick in picks))
    return picks[0]._replace(clip=clip, score=max(pick.score for pick in picks))


def _cost(pick: Pick, others: list[Pick]) -> int:
    touched = _touched(pick, others)
    whole = _merged([pick, *touched]).clip
    return whole.end - whole.start - sum(other.clip.end - other.clip.start for other in touched)


def _trimmed(candidate: Candidate, length: int) -> Clip:
    """Shortened on both sides of its event, in proportion."""
    start = candidate.event.time - (candidate.event.time - candidate.start) * length // (
        candidate.end - candidate.start
    )
    return Clip(start, start + length)
