import numpy as np

from tests.offline.recordings import SECOND
from uncertainty_monitor.clips.settings import Triggers
from uncertainty_monitor.clips.triggers import Event, ModeTrigger, Trigger
from uncertainty_monitor.offline.mine.choice import choose
from uncertainty_monitor.offline.mine.scan import Candidate, Scan, descriptor
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, CauseDetail, Status


def candidate(second, score, object_id=None, scene=None):
    """Three seconds about uncertain objects, or DEFENSIVE for this object (0 for none), in a scene of their own."""
    time = second * SECOND
    events = [Event(time, Trigger.UNCERTAIN, "some", 3)]
    if object_id is not None:
        watch, details = ModeTrigger(Triggers(), events.append), (CauseDetail(999, "", object_id, time),)
        for mode in (NOMINAL, DEFENSIVE):
            watch.take(Status(time, mode, True, False, 0, 0, "", ("a cause",), (), details=details), time)
    places = np.random.default_rng(second).uniform(0, 30, (6, 2)) if scene is None else scene
    return Candidate(0, time - 2 * SECOND, time + SECOND, events[-1], score, descriptor([places] * 3))


def kept(budget, *candidates):
    choice = choose({"drive": Scan(100 * SECOND, candidates, [[each.event for each in candidates]], [])}, budget)
    return [(pick.clip.start / SECOND, pick.clip.end / SECOND) for pick in choice.picks]


def test_a_fault_goes_before_any_score_but_doubt_about_one_object_does_not():
    candidates = candidate(10, 1, object_id=7), candidate(20, 9), candidate(30, 0, object_id=0)
    assert kept(0.06, *candidates) == [(28, 31), (18, 21)]


def test_candidates_that_overlap_are_paid_for_once_and_the_last_is_trimmed_to_fit():
    assert kept(0.065, candidate(10, 3), candidate(12, 2), candidate(50, 1)) == [(8, 13), (49, 50.5)]


def test_a_scene_that_has_barely_moved_is_a_near_duplicate():
    scene = np.random.default_rng(0).uniform(0, 30, (6, 2))
    candidates = candidate(10, 3, scene=scene), candidate(20, 2, scene=scene + 0.1), candidate(30, 1, scene=scene + 3)
    assert kept(1, *candidates) == [(8, 11), (28, 31)]
