"""Compilation of the inner loops, and all that the package uses of numba's private parts to cache them.

`cache=True` would not do. It checks only the file that defines a function, so a loop can keep the old code of one that
it calls. It reads only folders that it can write, names them after the install's path, and runs a damaged file.
numba has no public way to supply another cache.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from uncertainty_monitor.code_cache import CodeCache

Function = TypeVar("Function", bound=Callable[..., Any])
_UNDISPATCHED: dict[object, object] = {}
_VERSIONS = (sys.implementation.cache_tag, numba.__version__, np.__version__)
CACHE = CodeCache(toolchain=f"{_VERSIONS} {numba.config.BOUNDSCHECK}")


def compiled(function: Function) -> Function:
    """Compile on first call, and keep the machine code for later runs. Division by zero follows IEEE 754."""
    dispatcher = numba.njit(error_model="numpy")(function)
    dispatcher._cache = _FunctionCache(f"{function.__module__}.{function.__qualname__}")  # noqa: SLF001
    return cast("Function", dispatcher)


def undispatched(function: Function, *example: object) -> Function:
    """The machine code for arguments of exactly the example's types, which it then takes on trust.

    Working out the type of a named tuple of arrays, on every call, can take as long as the loop itself.
    """
    loop: Any = function
    if loop not in _UNDISPATCHED:
        _UNDISPATCHED[loop] = loop.compile(tuple(map(numba.typeof, example)))
    return cast("Function", _UNDISPATCHED[loop])


class _FunctionCache(NullCache):  # type: ignore[misc]
    """Keeps one function's machine code in CACHE, for each signature and CPU."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: object, context: Any) -> Any:
        data = CACHE.read(self._key(signature, context))
        if data is None:
            return None
        context.refresh()
        saved_for, parts = pickle.loads(data)  # noqa: S301 (our own file)
        # Two types can print alike, as named tuples of one name do.
        return CompileResult._rebuild(context, *parts) if saved_for == signature else None  # noqa: SLF001

    def save_overload(self, signature: object, result: Any) -> None:
        if result.library.has_dynamic_globals:
            CACHE.unsaved(f"{self._name} holds an address, such as that of a large global array")
        else:
            data = serialize.dumps((signature, result._reduce()))  # noqa: SLF001
            CACHE.write(self._key(signature, result.target_context), data)

    def _key(self, signature: object, context: Any) -> str:
        return f"{self._name} {signature} {context.codegen().magic_tuple()}"
