"""The records that the compiled loops share. Times are in seconds since the run began."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.detections import Label, Records


class ContentFault(IntEnum):
    """How a source's detections can be wrong while its messages are valid and on time."""

    NONE = 0
    OFFSET = 1
    SHORT_SIGHTED = 2
    MISSING = 3
    BLIND = 4
    GHOSTING = 5
    FLICKERING = 6
    DRIFTING = 7
    IMPAIRED = 8


#: The kinds of object: classes that detectors confuse with each other, and that are therefore tracked alike.
KINDS = 4
OTHER, VEHICLE, CYCLE, PERSON = range(KINDS)
_KINDS = {
    VEHICLE: (Label.CAR, Label.TRUCK, Label.BUS, Label.TRAILER),
    CYCLE: (Label.MOTORCYCLE, Label.BICYCLE),
    PERSON: (Label.PEDESTRIAN,),
}
#: Each Label's kind.
KIND_OF = np.array([next((kind for kind in _KINDS if label in _KINDS[kind]), OTHER) for label in Label])
CONTENT_FAULTS = len(ContentFault)
#: A track's life cycle.
TENTATIVE, CONFIRMED, COASTING, LOST = range(4)
#: A source's `visibility` of a track.
OUT_OF_VIEW, HIDDEN, IN_VIEW = range(3)
#: What the planner knows of an object: its `fate`.
PUBLISHED, WITHHELD, MISSING, CAMERA_ONLY = range(4)
#: The circle about a sensor is divided into this many sectors.
SECTORS = 360
#: The logits of the raw scores at which a calibration is given.
KNOTS = np.arange(-6.0, 13.0)
#: The most points that describe the path.
PATH_POINTS = 33
NEVER = -1e9


def record(floats: str, integers: str = "", flags: str = "", **arrays: tuple[int, ...]) -> np.dtype[np.void]:
    """A record of these fields, whose names are separated by spaces."""
    columns = (("f8", floats), ("i4", integers), ("?", flags))
    scalars = [(name, kind) for kind, names in columns for name in names.split()]
    return np.dtype([*scalars, *((name, "f8", shape) for name, shape in arrays.items())], align=True)


#: One object, followed through time. Positions are on the ground of dead reckoning, or in pixels for an image's tracks.
TRACK = record(
    # The Kalman filter's state at `time`. Both axes share one covariance.
    "time x y vx vy position_variance covariance velocity_variance "
    "z length width height cos_yaw sin_yaw "
    # Its velocity, averaged over the frames that detected it.
    "steady_vx steady_vy "
    # When it was first detected, when last, and when last by a source with a vote. Then the seconds of frames since,
    # of which those behind a published object count half.
    "born detected seen unseen "
    # Its log-odds with stated uncertainty left out, their mean of late, and the part that a fitted model added.
    "log_odds mean_log_odds learnt "
    # The probability that it is real, the best that it has had of late, and its sum towards confirmation.
    "existence last_existence support "
    # 1 less the stated uncertainty of its surest source, and the least variance of its place that they state.
    "certainty stated_variance "
    # Where it is on the ground, even if it is in an image, and for such a track its half width there.
    "ground_x ground_y ground_radius "
    # Metres along the path and to its left, the path's direction there, and when it was last near the path.
    "along aside cos_path sin_path near_at "
    # How much farther off it may be, since the vehicle's motion was not measured for a while after it went missing.
    "guessed "
    # For a track in an image: when a 3D track last `explained` it.
    "explained",
    # Tracks are compared only within one `frame_group`: a tf tree, or an image. `source` detected it last.
    "id frame_group label kind phase source frames",
    # `present`: in the latest frame of a source with a vote. `alone`: no other such source can veto it.
    # `in_view`, `hidden`, `leaving`: as the sources that have detected it have it. `brakes`: it may have stopped.
    "in_image present alone in_view hidden leaving near brakes duplicate published",
)

#: One source's measurements of one track.
SOURCE_TRACK = record(
    # The time of the last detection.
    "detected "
    # Log-likelihood ratios of recent frames, the older ones fading.
    "evidence "
    # The same over a longer time, the best of them, and the share of those frames with a detection.
    "history best steadiness "
    # The last detection, on the ground.
    "score log_odds certainty aleatoric epistemic variance x y z length width height yaw "
    # From the track to that detection.
    "dx dy "
    # The longest recent jump between two of its detections that the track's speed does not explain, fading.
    "jump "
    # Where it is from the source, and for a camera's detection of a 3D track, how well the boxes overlap.
    "range bearing fit",
    "label index visibility detections",
    "repaired in_picture leaving was_detected",
)

#: One source.
SOURCE = record(
    # As configured: 0 where unset.
    "range half_view image_width image_height max_lag "
    # Its latest frame, the last one counted, the age that its data reaches, and the vehicle's pose at the latest.
    "time counted period age ego_x ego_y ego_yaw "
    # Where it looks from, in the vehicle's frame.
    "origin_x origin_y heading "
    # How far its detections usually fall from their tracks, squared.
    "scatter "
    # The corner and the least height of all that it has detected in an image.
    "seen_width seen_height least_height "
    # Its usual score, and the usual logit, which gives its scores their scale. Then the seconds that each rests on.
    "usual_score usual_logit score_seconds logit_seconds "
    # Its stated certainty and its scores of late, and when it last detected a confirmed object.
    "certainty recent_score informed "
    # Its mean score at calibration, or 0, and the share by which its scores differ from that, or else from the usual.
    "calibrated_score drift "
    # The weight of its evidence from 0.5 to 1, how far it saw when it turned short-sighted, and how many
    # objects it usually reports in a frame that two other sensors miss.
    "reliability failed_sight usual_ghosts "
    # The test of whether it disagrees with the only other sensor.
    "dispute_cusum "
    # 0 to 1: its own prediction that it is failing, with 0.5 at its threshold, and its uncertainty about all that it
    # sees, which is NaN while it has nothing to go by.
    "predicted_failure uncertainty",
    # `labels` has a bit for each Label that it looks for, and is 0 if that is not configured. `kinds` has one for each
    # kind of them, and `kinds_seen` for each that it has detected in an image. `ground` is the frame group of the
    # 3D tracks that it gives evidence on: its own, or for a camera the one that it can project, or -1.
    "sensor labels kinds kinds_seen frame_group ground frame detections fault",
    # `supplies`: its objects can go to the planner. `watching`: it is healthy, fresh and has a transform.
    # `incomplete`: its latest frame had detections with no place. `calibrated`: by a fitted model.
    "in_image voting supplies watching incomplete calibrated disputed was_failing has_region",
    # From its frame into the vehicle's.
    mount=(3, 4),
    # From its frame into its image.
    projection=(3, 4),
    # The path in its image, as shares of the size: left, top, right, bottom.
    region=(4,),
    # By kind and at each of KNOTS: the log-odds that its detection is real.
    calibration=(KINDS, len(KNOTS)),
    # The farthest steady detection in each sector, that with the gaps filled, and the farthest of each kind.
    reach=(SECTORS,),
    coverage=(SECTORS,),
    kind_reach=(KINDS,),
    # By kind and visibility: objects that others confirmed, and those of them that it detected.
    chances=(KINDS, 3),
    hits=(KINDS, 3),
    # The log-likelihood ratio of a miss that follows from those.
    miss_ratio=(KINDS, 3),
    cusum=(CONTENT_FAULTS,),
)

#: What belongs to no one track or source.
SCENE = record(
    # The vehicle, as configured. `half_width` includes the margin.
    "front rear half_width margin min_path max_speed reaction_time deceleration "
    # The latest frame that went out, the seconds that it stands for, and the vehicle's pose and motion then.
    "time elapsed ego_x ego_y ego_yaw speed yaw_rate "
    # 1 forward and -1 in reverse, the metres to the leading bumper, and those beyond it that are near.
    "direction bumper near_length "
    # Since all that was ahead vanished: how far ahead an object must be seen to end that, or else 0.
    "wanted_sight "
    # The test of the vehicle's motion against the standing objects, and what they would add to it, and the stated
    # speed over theirs.
    "ego_cusum speed_error yaw_rate_error speed_ratio",
    # `target` is the source in whose frame the objects go out. `points` is the count of those of the path.
    "tracks last_id target points",
    # `has_motion`: the vehicle's motion has been measured at some time. `in_metres`: and has been shown not to be km/h.
    "trees_in_image has_motion in_metres ego_contradicted",
)

#: One point of the path on the ground, its metres from the vehicle's origin, and the direction to the next.
PATH_POINT = record("x y along cos sin")

#: One object as the policy sees it.
BELIEF = record(
    # In the vehicle's frame, with its half extents along and across that.
    "x y half_length half_width "
    # From the leading bumper to its centre along the path, from the path's middle to it, and half its size both ways.
    "ahead aside half_along half_across "
    # Its speed along the path, and away from its middle.
    "speed_along speed_away "
    # The probability that it is real, that what the planner has of it is wrong, and its place's stated deviation.
    "existence error_probability deviation",
    "id label fate source",
    # For an object `in_image`, the place is an estimate from its box. `hidden`: missed behind a published object.
    "in_image hidden",
)


class State(NamedTuple):
    """All that the loops keep. Only the first `scene[0].tracks` tracks are in use."""

    tracks: Records
    #: Shape (tracks, sources).
    source_tracks: Records
    sources: Records
    scene: Records
    path: Records
    #: The planner's points on the ground, as x + iy. No two in a row are the same.
    plan: NDArray[np.complex128]
    #: A fitted model's, or none.
    trees: Records
