"""The build's last step, in a CMake project that installs the tiny package."""

import os
import shutil
import sys

import pytest

from tests.installs import ROOT, Install, files_in

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")


def build(install, python=sys.executable):
    """Run the step on the files in `install.site`, as if they had been staged there under DESTDIR."""
    script = install.site.with_name("build.cmake")
    script.write_text(f"""
        set(CMAKE_INSTALL_PREFIX /)
        set(ENV{{DESTDIR}} "{install.site.parent}")
        set(python_dir {install.site.name})
        set(python "{python}")
        configure_file("{ROOT}/scripts/precompile.cmake.in" "{script}.step" @ONLY)
        include("{script}.step")
    """)
    return install.run("cmake", "-P", script)


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("staged"))
    assert not build(install).stderr
    assert not files_in(install.home)
    return install


@pytest.fixture
def deployed(install, staged):
    """A copy of the build at another path, with other dates."""
    shutil.copytree(staged.site, install.site, dirs_exist_ok=True, copy_function=shutil.copy)
    return install


def entries(install):
    return files_in(install.package / "__numba_cache__")


def test_the_first_start_compiles_nothing_though_the_install_was_moved_and_nothing_can_be_written(deployed):
    deployed.make_read_only(deployed.home, deployed.site)
    assert deployed.start() == ([1], 0, "")


def test_the_build_leaves_bytecode_for_every_module_and_entries_that_every_user_can_read(staged):
    assert len(list(staged.package.rglob("*.pyc"))) == len(list(staged.package.rglob("*.py")))
    (entry,) = entries(staged)
    assert entry.stat().st_mode == (staged.package / "monitor.py").stat().st_mode


@pytest.mark.parametrize("read_only", ["home", "site"])
def test_a_damaged_install_is_compiled_again_into_the_folder_that_can_be_written(deployed, read_only):
    (entry,) = entries(deployed)
    entry.write_bytes(b"")
    deployed.make_read_only(getattr(deployed, read_only))
    assert deployed.start() == ([1], 1, "")
    assert deployed.start() == ([1], 0, "")


def test_a_new_build_replaces_the_old_code_even_if_its_user_has_the_new_code_cached(deployed):
    (old,) = entries(deployed)
    deployed.edit(gain=2)
    assert deployed.start().values == [2]
    build(deployed)
    (new,) = entries(deployed)
    assert new != old


def test_a_symlink_install_is_precompiled_and_follows_edits_to_the_source(install, tmp_path):
    source = install.package.rename(tmp_path / "source")
    shutil.copytree(source, install.package, copy_function=os.symlink)
    (install.package / "removed.py").symlink_to(source / "removed.py")
    before = files_in(source)
    assert not build(install).stderr
    assert files_in(source) == before
    assert install.start() == ([1], 0, "")
    install.edit(gain=22)
    assert install.start() == ([22], 1, "")


def test_a_build_without_numba_succeeds_and_says_what_is_missing(install, tmp_path):
    install.run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    assert "No module named 'numba'" in build(install, python=tmp_path / "bare/bin/python").stderr
