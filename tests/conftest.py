import pytest
from hypothesis import HealthCheck, settings

from tests.installs import Install

# The first example may compile the loops, so time says nothing. `--hypothesis-profile thorough` searches longer.
settings.register_profile(
    "quick",
    max_examples=30,
    stateful_step_count=12,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=500, derandomize=False)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)
