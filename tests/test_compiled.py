import shutil
from pathlib import Path

import pytest

from uncertainty_monitor import compiled
from uncertainty_monitor.compiled import _cache_folder


@pytest.mark.parametrize(
    ("package", "changed", "stale"),
    [
        ("offline/tuning", "belief/ego/path.py", True),
        ("policy", "belief/tracking/kalman.py", True),  # Reached only through other loops.
        ("belief", "constants.py", True),  # It has no loop, but gives one a constant.
        ("belief", "stopping.py", True),  # Plain functions, which are compiled into the loops that call them.
        ("wire", "detections.py", True),
        ("wire", "compiled.py", True),
        ("wire", "belief/geometry.py", False),
    ],
)
def test_loops_are_compiled_again_when_source_that_they_reach_changes(tmp_path, monkeypatch, package, changed, stale):
    root = tmp_path / "package"
    shutil.copytree(Path(compiled.__file__).parent, root, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(compiled, "_ROOT", root)
    before = _cache_folder(root / package)
    with (root / changed).open("a") as source:
        source.write("# An upgrade.\n")
    assert (_cache_folder.__wrapped__(root / package) != before) == stale
