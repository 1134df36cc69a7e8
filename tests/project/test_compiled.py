import os
import shutil

import pytest

from tests.installs import Install, files_in

UNSAVED = "compiled code cannot be saved"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("first"))
    assert install.start() == ([1], 1, "")
    return install


@pytest.fixture
def cached(install, first_run):
    """An install whose user's cache was filled from the same source at another path."""
    shutil.copytree(first_run.home, install.home, dirs_exist_ok=True)
    return install


def test_a_read_only_cache_is_used(cached):
    cached.make_read_only(cached.home, cached.site)
    assert cached.start() == ([1], 0, "")


def test_with_nowhere_to_write_the_loops_run_and_the_user_is_told_once(install):
    install.edit(count=2)
    install.make_read_only(install.home, install.site)
    start = install.start()
    assert start.values == [1, 2]
    (line,) = start.stderr.splitlines()
    assert UNSAVED in line
    assert f"{install.home}/.cache/uncertainty_monitor: Permission denied. Set NUMBA_CACHE_DIR" in line


def test_a_user_with_no_home_can_start(install):
    del install.environment["HOME"]
    start = install.start("import pwd; pwd.getpwuid = {}.__getitem__")
    assert start.values == [1]
    assert "there is no home folder" in start.stderr


def test_a_disk_that_fills_while_saving_stops_nothing_and_is_left_with_no_partial_file(install):
    start = install.start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    assert start.values == [1]
    assert UNSAVED in start.stderr
    assert not files_in(install.home)


def test_damaged_entries_are_compiled_again_and_mended(install):
    def zero_the_machine_code(data):
        at = data.index(b"\x7fELF") + 64
        return data[:at] + bytes(256) + data[at + 256 :]

    install.edit(count=6)
    install.start()
    *files, intact = files_in(install.home)
    damages = [
        lambda _: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"\xa5" * len(data),
        zero_the_machine_code,
        lambda _: intact.read_bytes(),
    ]
    for file, damage in zip(files, damages, strict=True):
        file.write_bytes(damage(file.read_bytes()))
    assert install.start() == ([1, 2, 3, 4, 5, 6], 5, "")
    assert install.start() == ([1, 2, 3, 4, 5, 6], 0, "")


def test_an_upgrade_of_any_module_is_never_run_with_the_old_code(cached):
    constants = cached.package / "constants.py"
    before = constants.stat()
    cached.edit(gain=2)
    os.utime(constants, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cached.start().values == [2]


def test_an_upgrade_during_a_run_leaves_no_new_code_under_the_old_name(install):
    constants = install.package / "constants.py"
    upgrade = f"import uncertainty_monitor.compiled; open('{constants}', 'w').write('gain, count = 2, 1')"
    assert install.start(upgrade).values == [2]
    install.edit(gain=1)
    assert install.start().values == [1]


@pytest.mark.parametrize(
    "other",
    [
        pytest.param("import os; os.environ['NUMBA_CPU_NAME'] = 'generic'", id="CPU"),
        pytest.param("import numba; numba.__version__ += '.post1'", id="numba"),
        pytest.param("import os; os.environ['NUMBA_BOUNDSCHECK'] = '1'", id="bounds checks"),
    ],
)
def test_code_for_another_toolchain_is_neither_used_nor_replaced(cached, other):
    (entry,) = files_in(cached.home)
    assert cached.start(other) == ([1], 1, "")
    assert len(set(files_in(cached.home)) - {entry}) == 1
    assert entry.exists()


def test_only_the_eight_versions_that_were_used_last_are_kept(cached):
    root = cached.home / ".cache/uncertainty_monitor"
    (in_use,) = root.iterdir()
    unused, foreign = [root / f"{number:016x}" for number in range(10)], root / "notes"
    for age, folder in enumerate([*unused, in_use, foreign]):
        folder.mkdir(exist_ok=True)
        os.utime(folder, (1000 - age, 1000 - age))
    cached.start()
    cached.edit(gain=2)
    cached.start()
    (new,) = set(root.iterdir()) - {*unused, in_use, foreign}
    assert set(root.iterdir()) == {new, in_use, *unused[:6], foreign}
