from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("torch")

from tests.estimate.scenes import estimates_of
from uncertainty_monitor.estimate.answers import ChangeTally, Criteria
from uncertainty_monitor.estimate.flicker import between_frames

CRITERIA = Criteria(threshold=0.5)
BLANK = np.zeros((100, 200, 3), np.uint8)
BEFORE, DURING, AFTER = (("car", 0.9, x) for x in (50, 56, 62))


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (([BEFORE], [DURING], [AFTER]), ChangeTally(1, 0, 0, 1)),
        (([BEFORE], [], [AFTER]), ChangeTally(1, 1, 1, 1, lost=1)),
        (([BEFORE], [("van", 0.9, 56)], [AFTER]), ChangeTally(1, 1, 1, 1, reclassified=1)),
        (([("car", 0.53, 50)], [("car", 0.48, 56)], [AFTER]), ChangeTally(1, 1, 0, 1, grazed=1)),
        (([BEFORE], [DURING], [("van", 0.9, 58)]), ChangeTally(1, 0, 0, 1)),
        (([BEFORE], [], []), ChangeTally()),
        (([], [], [AFTER]), ChangeTally()),
        (([BEFORE], [], [("car", 0.9, 150)]), ChangeTally()),
        (([("car", 0.9, 15)], [], [("car", 0.9, 15)]), ChangeTally()),
    ],
    ids=["moves", "blinks", "changes class", "grazes", "changes later", "leaves", "enters", "is another", "at edge"],
)
def test_an_object_flickers_only_between_two_frames_that_have_it(frames, expected):
    assert between_frames([BLANK] * 3, [estimates_of(*each) for each in frames], CRITERIA).objects.tally() == expected


def test_one_that_passes_before_another_is_not_taken_to_have_become_it():
    views = [estimates_of(("person", 0.9, x), *[("bicycle", 0.9, 64)] * (x > 50)) for x in (50, 80, 110)]
    assert between_frames([BLANK] * 3, views, CRITERIA).objects.tally() == ChangeTally()


def test_a_pixel_flickers_only_where_the_image_stands_still():
    passing, empty, classes = BLANK.copy(), np.zeros((100, 200), np.uint8), np.zeros((100, 200), np.uint8)
    passing[:, 100], classes[:, 100] = 255, 1
    classes[20:22, 20:25] = 2
    views = [estimates_of()._replace(maps=SimpleNamespace(classes=each)) for each in (empty, classes, empty)]
    counted = between_frames([BLANK, passing, BLANK], views, CRITERIA).pixels.tally()
    assert (counted.reclassified, counted.trials) == (10, 84 * 183)
