from itertools import cycle

from uncertainty_monitor.belief.timing import Clocks, Stream
from uncertainty_monitor.clock import SECOND

PERIOD = SECOND // 30


class Rig:
    """Two streams that the system's clock stamps."""

    def __init__(self):
        self.clocks = Clocks()
        self.steady, self.jumpy = Stream(self.clocks), Stream(self.clocks)
        self.now, self.clock = 1_800_000_000 * SECOND, 0

    def run(self, jump=0):
        """How far from its arrival each of the steady stream's frames was placed, or None if it was refused."""
        errors = set()
        for _ in range(30):
            self.now += PERIOD
            self.jumpy.place(self.now + self.clock + jump, self.now)
            time = self.steady.place(self.now + self.clock, self.now)
            errors.add(time and time - self.now)
        return errors


def test_a_step_of_the_system_clock_is_followed_however_many_jumps_came_before():
    rig, steps = Rig(), cycle([-3600, 5, -0.5, 86400, -4])
    rig.run()
    for hours in range(1, 40):
        for more in range(10):
            rig.run(jump=(hours * 3600 + more * 60) * SECOND)
        step = round(next(steps) * SECOND)
        rig.clocks.step(step)
        rig.clock += step
        assert rig.run() == {0}


def test_stamps_that_jump_are_not_put_on_a_known_clock_that_is_a_second_off():
    rig = Rig()
    rig.run()
    rig.run(jump=3601 * SECOND)
    rig.clock = 3600 * SECOND
    assert rig.run(jump=SECOND) == {0}
