import shutil
import sys


def test_the_child_compiles_the_nodes_package_and_not_one_in_the_working_folder(install):
    shutil.copytree(install.package, install.home / install.package.name)
    install.edit(gain=2)
    script = install.site / "node.py"
    script.write_text(
        "from uncertainty_monitor.ros.warm_up import warm_up; warm_up(len)\n"
        "from uncertainty_monitor.monitor import loops; print(len(loops[0].stats.cache_hits))"
    )
    assert install.run(sys.executable, script).stdout == "1\n"


def test_a_node_with_nowhere_to_write_does_not_wait_for_a_child_to_compile_in_vain(install, tmp_path):
    finished = tmp_path / "finished"
    with (install.package / "monitor.py").open("a") as monitor:
        monitor.write(f"def compile_now():\n    loops[0]()\n    open('{finished}', 'a').write('.')\n")
    install.make_read_only(install.home, install.site)
    node = install.run(sys.executable, "-c", "from uncertainty_monitor.ros.warm_up import warm_up; warm_up(len)")
    assert finished.read_text() == "."
    assert node.stderr.count("cannot be saved") == 1
