"""Loads the compiled loops. Compiling takes more memory than running, and never gives it back, so a child does that."""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from numba.core import event

from uncertainty_monitor.compiled import CACHE
from uncertainty_monitor.monitor import compile_now


class _NotCached(BaseException):
    """Not an Exception, which the monitor would catch and live through."""


class _RefuseToCompile(event.Listener):  # type: ignore[misc]
    def on_start(self, _event: object) -> None:
        raise _NotCached

    def on_end(self, _event: object) -> None:
        pass


def warm_up(say: Callable[[str], object]) -> None:
    """Have every loop ready to run."""
    with suppress(_NotCached), event.install_listener("numba:compile", _RefuseToCompile()):
        compile_now()
        return
    say("compiling, which takes up to a minute")
    # With this process's path, the child cannot import another copy of the package from the working folder.
    child = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import main; main()"]
    # Should the child fail, this process compiles, and says why. Its own session keeps Ctrl-C from reaching it.
    subprocess.run(child, check=False, stderr=subprocess.DEVNULL, start_new_session=True)  # noqa: S603
    compile_now()


def main() -> None:
    """Fill the cache. Exit with the reason as soon as an entry cannot be saved, since the rest would be wasted."""
    parser = argparse.ArgumentParser(description="Compile the monitor's inner loops ahead of time.")
    parser.add_argument("--install", action="store_true", help="save them in the installed package, for every user")
    if parser.parse_args().install:
        CACHE.use_install_only()
    CACHE.report = sys.exit
    compile_now()


if __name__ == "__main__":
    main()
