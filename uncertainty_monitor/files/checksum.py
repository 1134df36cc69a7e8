"""Checksums in the text files that commands write, which show whether someone has edited a file since."""

from __future__ import annotations

import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

#: The key in a JSON file. Other files have a comment on their last line.
CHECKSUM = "checksum"
_WORDS = "Once you edit this file, no command replaces it."
#: The forms of that comment.
YAML_COMMENT, XML_COMMENT = "# {}\n", "<!-- {} -->\n"


def checksum_of(content: object) -> str:
    """Of what JSON holds, whatever its layout and the order of its keys."""
    return _crc(json.dumps(json.loads(json.dumps(content)), sort_keys=True).encode())


def dump_json(path: Path, content: Mapping[str, object], indent: int | None = 1, *, allow_nan: bool = True) -> None:
    """Write a JSON file, with its checksum as the last key."""
    text = json.dumps({**content, CHECKSUM: checksum_of(content)}, indent=indent, allow_nan=allow_nan)
    path.write_text(text + "\n", "utf-8")


def append_checksum(path: Path, form: str) -> None:
    """End a file with its checksum, as a comment of this form."""
    content = b"".join(_lines(path))
    path.write_bytes(content + _comment(content, form))


def is_edited(path: Path, *, checksum_required: bool = False) -> bool:
    """Whether a file differs from its checksum. One that has none, as from an older release, does so if required."""
    *lines, last = _lines(path) or [b""]
    content = b"".join(lines)
    if _WORDS.encode() in content + last:
        return last not in (_comment(content, YAML_COMMENT), _comment(content, XML_COMMENT))
    if path.suffix != ".json":
        return checksum_required
    try:
        stored = json.loads(content + last)
    except (ValueError, RecursionError):
        return True
    if isinstance(stored, dict) and CHECKSUM in stored:
        return bool(stored.pop(CHECKSUM) != checksum_of(stored))
    return checksum_required


def _lines(path: Path) -> list[bytes]:
    """Git or an editor may have changed the line ends or added a byte order mark, which is no edit."""
    return [line + b"\n" for line in path.read_bytes().removeprefix(BOM_UTF8).splitlines()]


def _comment(content: bytes, form: str) -> bytes:
    return form.format(f"Checksum {_crc(content)}. {_WORDS}").encode()


def _crc(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"
