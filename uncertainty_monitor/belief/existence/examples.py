"""The tracks as examples to learn from: the very rows that a fitted model will be given."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.existence.bernoulli import add_up
from uncertainty_monitor.belief.existence.learned import describe, feature_count
from uncertainty_monitor.belief.geometry import into, position_at, unmounted, vehicle_pose
from uncertainty_monitor.belief.records import TENTATIVE, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import LIFETIME
from uncertainty_monitor.detections import Records

#: A track at one frame, placed as the published objects are.
EXAMPLE = np.dtype(
    [(name, "f8") for name in ("time", "x", "y", "length", "width", "existence")] + [("id", "i8"), ("kind", "i8")]
)


@compiled
def examples(state: State, votes: NDArray[np.bool_]) -> tuple[Records, NDArray[np.float32], NDArray[np.float32]]:
    """The tracks that could be published, just after their existence was updated.

    With them come their features as if only the sources in each row of `votes` were healthy, in shape (tracks, rows,
    features), and their raw scores, in shape (tracks, sources). A track that those sources never saw is NaN throughout.
    """
    scene = state.scene[0]
    frame, vehicle, time = state.sources[scene.target], vehicle_pose(scene), scene.time
    sources, count = state.sources.copy(), 0
    found = np.empty(scene.tracks, EXAMPLE)
    features = np.empty((scene.tracks, len(votes), feature_count(len(sources))), np.float32)
    scores = np.empty((scene.tracks, len(sources)), np.float32)
    for number in range(scene.tracks):
        track, source_tracks, example = state.tracks[number], state.source_tracks[number], found[count]
        coasts = track.in_view and track.phase != TENTATIVE and track.unseen <= LIFETIME
        if track.frame_group != frame.frame_group or track.duplicate or not (track.present or coasts):
            continue
        example.time, example.id, example.kind, example.existence = time, track.id, track.kind, track.existence
        example.x, example.y = position_at(track, time)
        example.length, example.width = track.length, track.width
        if not track.in_image:
            x, y = into(vehicle, example.x, example.y)
            example.x, example.y, _ = unmounted(frame, x, y, track.z)
        for case in range(len(votes)):
            seen = False
            for index, source in enumerate(sources):
                own = source_tracks[index]
                source.voting = state.sources[index].voting and votes[case, index]
                detected = own.detected == source.time
                scores[count, index] = own.score if detected and state.sources[index].voting else np.nan
                seen |= source.voting and source.frame_group == track.frame_group and (detected or own.evidence > 0)
            describe(
                features[count, case], track, source_tracks, sources, add_up(source_tracks, sources, 0.0).recent, time
            )
            if not seen:
                features[count, case, :] = np.nan
        count += 1
    return found[:count], features[:count], scores[:count]
