"""What parameter files and files of expectations share: their limits, and plain words for what is not YAML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from uncertainty_monitor.config.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH
from uncertainty_monitor.errors import InputError

#: Text copied from a web page has these. YAML takes one for a letter, and so may read another key without complaint.
_NO_BREAK_SPACE = re.compile(rb"[ -]*([\w./*]+: *)?\xc2\xa0")


@contextmanager
def yaml_content(path: Path | str, *, for_ros: bool = False) -> Iterator[bytes]:
    """The bytes of a file, to be parsed within. Whatever is wrong becomes an InputError that starts with its name."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
        _check_text(content)
        if for_ros:  # ROS takes a tab between words, and ruamel does not.
            content = re.sub(rb"(?<=\S) *\t[ \t]*", b" ", content)
        _check_structure(content, for_ros=for_ros)
        yield content
    except (OSError, InputError, YAMLError) as error:
        raise InputError(f"{path}: {_problem(error)}") from None


def _check_text(content: bytes) -> None:
    if len(content) > MAX_YAML_BYTES:
        raise InputError(f"is larger than the limit of {MAX_YAML_BYTES >> 20} MB. Check that it is the right file")
    for number, line in enumerate(content.splitlines(), 1):
        if _NO_BREAK_SPACE.match(line):
            raise InputError(f"line {number}: has a no-break space, as copied text may. Type a plain one")


def _check_structure(content: bytes, *, for_ros: bool) -> None:
    depth = 0
    try:
        for event in YAML(typ="base", pure=True).parse(content):
            line = event.start_mark.line + 1
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise InputError(f"line {line}: nested more than {MAX_YAML_DEPTH} deep. Check its brackets")
            if for_ros and isinstance(event, AliasEvent):
                raise InputError(f"line {line}: ROS refuses aliases. Write out *{event.anchor}")
    except (ValueError, OverflowError, AssertionError):  # ruamel does not check these itself.
        raise InputError("not YAML: it has an escape that is no character, or an unknown %YAML version") from None


def _problem(error: Exception) -> str:
    if isinstance(error, MarkedYAMLError):
        problem = " ".join(str(error.problem or error.context).split())
        mark = error.problem_mark or error.context_mark
        return f"line {mark.line + 1}: not YAML: {problem}" if mark else f"not YAML: {problem}"
    if isinstance(error, YAMLError):
        return "is not UTF-8 text. Save it as UTF-8"
    return str(getattr(error, "strerror", None) or error)
