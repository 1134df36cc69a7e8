"""Checks on the bags to fit to: none is given twice, and a bad one is skipped."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from uncertainty_monitor.errors import InputError

Result = TypeVar("Result")


def check_distinct(bags: Sequence[Path]) -> None:
    """Refuse a bag that would be checked against itself."""
    if len({bag.resolve() for bag in bags}) < len(bags):
        raise InputError("a bag is given twice, so it could not be left out of the fit. Give each once")


def split_failures(
    bags: Sequence[Path], results: Sequence[Result | InputError]
) -> tuple[dict[Path, Result], list[str]]:
    """Each good bag's result, and a line for each bad one. InputError if none is good."""
    good = {bag: result for bag, result in zip(bags, results, strict=True) if not isinstance(result, InputError)}
    failures = [str(result) for result in results if isinstance(result, InputError)]
    if not good:
        others = f" (and none of the other {len(bags) - 1} bags will do)" if len(bags) > 1 else ""
        raise InputError(failures[0] + others)
    return good, failures
