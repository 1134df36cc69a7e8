import pytest

from uncertainty_monitor.belief.health.cusum import accumulate, frame_weight, holds


def seconds_until_it_changes(cusum, ratio, period, *, leaks=True):
    held = holds(cusum, held=False)
    for frame in range(1, round(60 / period)):
        cusum = accumulate(cusum, period, frame_weight(ratio, leaks))
        if holds(cusum, held) != held:
            return frame * period
    return None


@pytest.mark.parametrize(("period", "seconds"), [(0.02, 0.56), (0.1, 0.6), (1, 3)])
def test_the_plainest_evidence_takes_half_a_second_and_three_frames(period, seconds):
    assert seconds_until_it_changes(0.0, 1000.0, period) == pytest.approx(seconds)


def test_one_odd_object_in_every_frame_is_never_a_fault():
    assert seconds_until_it_changes(0.0, 1.5, 0.1) is None


def test_a_fault_of_any_length_ends_within_five_seconds_unless_nothing_could_show_it():
    cusum = 0.0
    for _ in range(1000):
        cusum = accumulate(cusum, 0.1, 1.0)
    assert seconds_until_it_changes(cusum, -9.0, 0.1) < 1 < seconds_until_it_changes(cusum, 0.0, 0.1) < 5
    assert seconds_until_it_changes(cusum, 0.0, 0.1, leaks=False) is None
