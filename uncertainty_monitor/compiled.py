"""Compilation of the inner loops, with a cache that cannot go stale.

numba checks only the file that defines a function, so after an upgrade a loop could keep the old code of one that it
calls. Here the cache's folder is named after all the source that a subpackage's loops can reach, wherever it lies: the
modules from which they import loops, records or constants. The folder is under the user's cache, since a ROS install
is often read-only.
"""

from __future__ import annotations

import hashlib
import inspect
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_UNDISPATCHED: dict[object, object] = {}
_ROOT = Path(__file__).parent
_IMPORT = re.compile(rb"^from uncertainty_monitor\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_CONSTANT = re.compile(rb"\b[A-Z][A-Z\d_]+\b")


def compiled(function: Function) -> Function:
    """Compile on first call, and keep the machine code for later runs. Division by zero follows IEEE 754."""
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        return cast("Function", numba.njit(cache=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = usual


def undispatched(function: Function, *example: object) -> Function:
    """The machine code for arguments of exactly the example's types, which it then takes on trust.

    Working out the type of a named tuple of arrays, on every call, can take as long as the loop itself.
    """
    loop: Any = function
    if loop not in _UNDISPATCHED:
        _UNDISPATCHED[loop] = loop.compile(tuple(map(numba.typeof, example)))
    return cast("Function", _UNDISPATCHED[loop])


@cache
def _cache_folder(package: Path) -> str:
    reached = {path for path in package.glob("*.py") if b"@compiled" in path.read_bytes()}
    waiting = list(reached)
    while waiting:
        for module, names in _IMPORT.findall(waiting.pop().read_bytes()):
            path = _ROOT.joinpath(*module.decode().split(".")).with_suffix(".py")
            if path in reached or not path.exists():
                continue
            text = path.read_bytes()
            if b"@compiled" in text or b"@register_jitable" in text or b"np.dtype(" in text:
                reached.add(path)
                waiting.append(path)
            elif _CONSTANT.search(names):
                reached.add(path)
    sources = b"".join(path.read_bytes() for path in sorted(reached))
    digest = hashlib.sha256(sources + str(numba.config.BOUNDSCHECK).encode()).hexdigest()[:16]
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(root, "uncertainty_monitor", f"{package.name}-{digest}"))
