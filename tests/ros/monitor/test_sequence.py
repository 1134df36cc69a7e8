import struct

import pytest

from uncertainty_monitor.ros.monitor.sequence import SequenceCheck


@pytest.mark.parametrize("numbered", [True, False], ids=["by number", "by stamp"])
@pytest.mark.parametrize(
    ("numbers", "mixed"),
    [
        (range(1, 99), False),
        ([*range(50, 70), *range(1, 20)], False),
        ([0] * 20, False),
        ([1, 1, 2, 2, 3, 3], True),
        ([90, 1, 91, 2, 92], True),
        ([90, 1, 91, 2, *range(92, 150)], False),
    ],
    ids=["one", "restarted", "unset", "started together", "started apart", "one has gone"],
)
def test_two_publishers_are_told_from_one_that_restarts(numbers, mixed, numbered):
    check = SequenceCheck()
    for number in numbers:
        stamp = struct.pack("<4xiI", *divmod(number * 10**8, 10**9))
        check.take(number if numbered else None, stamp)
    assert check.may_be_mixed() == mixed
