import pytest

from tests.policy.rig import SECOND, at
from uncertainty_monitor.policy.machine import Modes
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP


def follow(modes, *calls):
    for mode, seconds in calls:
        modes.follow(mode, at(seconds))
    return modes.state


def nominal():
    modes = Modes(SECOND)
    assert follow(modes, *((NOMINAL, second) for second in range(-4, 0))) is NOMINAL
    return modes


@pytest.mark.parametrize("mode", [DEFENSIVE, SAFE_STOP])
def test_escalation_takes_no_time(mode):
    assert follow(nominal(), (mode, 0)) is mode


def test_a_cause_that_returns_starts_the_dwell_again():
    modes = nominal()
    assert follow(modes, (DEFENSIVE, 0), (NOMINAL, 1), (DEFENSIVE, 1.5), (NOMINAL, 2), (NOMINAL, 2.9)) is DEFENSIVE
    assert follow(modes, (NOMINAL, 3)) is NOMINAL


def test_a_second_caution_is_held_until_ten_dwells_after_the_first_but_a_stop_is_not():
    modes = nominal()
    follow(modes, (DEFENSIVE, 0), (NOMINAL, 1), (NOMINAL, 2))
    assert follow(modes, (SAFE_STOP, 3), (NOMINAL, 4), (NOMINAL, 5)) is DEFENSIVE
    assert follow(modes, (NOMINAL, 6), (NOMINAL, 10)) is DEFENSIVE
    assert follow(modes, (NOMINAL, 10.1)) is NOMINAL


def test_one_caution_that_deepens_into_a_stop_is_no_relapse():
    calm = ((NOMINAL, second) for second in range(2, 6))
    assert follow(nominal(), (DEFENSIVE, 0), (SAFE_STOP, 1), *calm) is NOMINAL


def test_a_cause_at_the_start_counts_as_the_first_caution():
    modes = Modes(SECOND)
    modes.release()
    assert follow(modes, (DEFENSIVE, 0), (NOMINAL, 1), (NOMINAL, 2)) is NOMINAL
    assert follow(modes, (DEFENSIVE, 3), (NOMINAL, 4), (NOMINAL, 11)) is DEFENSIVE
    assert follow(modes, (NOMINAL, 11.1)) is NOMINAL
