"""The text files of KITTI tracking, and the detectors' results that are published for it."""

from __future__ import annotations

import gzip
import math
import re
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from uncertainty_monitor.errors import InputError

Row = TypeVar("Row")
#: The classes that KITTI evaluates, by the numbers that results give them.
CLASSES = {"1": "pedestrian", "2": "car", "3": "cyclist"}
DONT_CARE = "dontcare"
_IMAGE, _BOX_3D = "left top right bottom", "height width length x y z rotation"
_OBJECT = f"kind - - - {_IMAGE} {_BOX_3D}"
_LABEL = f"frame - {_OBJECT}".split()
#: The published forms of a result, by their number of columns.
_RESULTS = {
    len(form.split()): form.split()
    for form in (
        f"frame {_IMAGE} score",
        f"frame kind {_IMAGE} score",
        f"frame kind {_IMAGE} score {_BOX_3D} -",
        f"frame {_OBJECT} score",
        f"frame - {_OBJECT} score",
    )
}
_OXTS_COLUMNS, _FORWARD_SPEED, _TURN_ABOUT_UP, _PROJECTION_SIZE = 30, 8, 22, 12


class Box(NamedTuple):
    """Pixels, and then metres in the camera's frame: x right, y down and z forward, at the middle of the underside."""

    frame: int
    kind: str
    left: float
    top: float
    right: float
    bottom: float
    score: float = 1.0
    height: float = 0.0
    width: float = 0.0
    length: float = 0.0
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    rotation: float = 0.0

    @property
    def middle(self) -> tuple[float, float]:
        """In the image."""
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def surrounds(self, other: Box) -> bool:
        """Whether the other's middle is in this box, in the image."""
        column, row = other.middle
        return self.left <= column <= self.right and self.top <= row <= self.bottom


class DetectorResults(NamedTuple):
    """One published run. `folder` has a file for each drive, or a subfolder of such files for each class."""

    name: str
    folder: Path
    logits: bool = False
    in_image: bool = False

    def class_folders(self) -> dict[Path, str]:
        """Each folder of results, with the class that its name gives, if any."""
        if drives_in(self.folder):
            return {self.folder: _class_in(self.folder.name)}
        inner = sorted(path for path in self.folder.glob("*") if path.is_dir())
        folders = {path: kind for path in inner if (kind := _class_in(path.name))}
        if len(set(folders.values())) < len(folders):
            raise InputError(f"{self.folder}: has two folders for one class. Give a folder that holds one run alone")
        if not folders:
            raise InputError(f"{self.folder}: holds neither files such as 0000.txt nor folders such as Car")
        return folders

    def read(self, drive: int, frames: int) -> list[Box]:
        """Its detections of the classes that KITTI evaluates, with scores from 0 to 1."""
        return [
            box
            for folder, kind in self.class_folders().items()
            for box in _read(folder, drive, partial(self._detection, kind, frames))
            if box.kind in CLASSES.values()
        ]

    def _detection(self, kind: str, frames: int, words: list[str]) -> Box:
        form = _RESULTS.get(len(words))
        if form is None:
            raise ValueError(f"has {len(words)} columns, and a result has one of {', '.join(map(str, _RESULTS))}")
        if "z" not in form and not self.in_image:
            raise ValueError(f"has no 3D box. Give --image {self.name}")
        box = _box(form, words, frames)
        # Runs number their classes differently, so a folder's name counts for more than a number.
        kind = box.kind if box.kind[:1].isalpha() else kind or CLASSES.get(box.kind, "")
        if not kind:
            raise ValueError("names no class. Put the file in a folder named Car, Pedestrian or Cyclist")
        if not self.logits and not 0 <= box.score <= 1:
            raise ValueError(f"the score {box.score} is not from 0 to 1. If it is a logit, give --logits {self.name}")
        return box._replace(kind=kind, score=(1 + math.tanh(box.score / 2)) / 2 if self.logits else box.score)


def drives_in(folder: Path) -> list[int]:
    """The drives that the folder has files for."""
    return sorted({int(path.name[:4]) for path in folder.glob("*") if re.fullmatch(r"\d{4}\.txt(\.gz)?", path.name)})


def labels_folder(root: Path) -> Path:
    """Where the labels are."""
    for name in ("label_02", "labels"):
        if drives_in(root / name):
            return root / name
    raise InputError(f"{root}: has no label_02/0000.txt or the like. Give the folder of label_02, oxts and calib")


def read_labels(root: Path, drive: int, frames: int) -> list[Box]:
    """Every label, DONT_CARE regions included."""
    return _read(labels_folder(root), drive, partial(_box, _LABEL, frames=frames))


def read_motion(root: Path, drive: int) -> list[tuple[float, float]]:
    """Each frame's speed and yaw rate."""
    rows = _read(root / "oxts", drive, partial(_numbers, count=_OXTS_COLUMNS))
    if not rows:
        raise InputError(f"{_file(root / 'oxts', drive)}: is empty")
    return [(row[_FORWARD_SPEED], row[_TURN_ABOUT_UP]) for row in rows]


def read_projection(root: Path, drive: int) -> list[float]:
    """The left colour camera's matrix, row by row."""
    rows = _read(root / "calib", drive, lambda words: words[0] == "P2:" and _numbers(words[1:], _PROJECTION_SIZE))
    for row in rows:
        if row:
            return row
    raise InputError(f"{_file(root / 'calib', drive)}: has no line that starts with P2:")


def _class_in(name: str) -> str:
    return next((word for word in re.findall("[a-z]+", name.lower()) if word in CLASSES.values()), "")


def _file(folder: Path, drive: int) -> Path:
    plain = folder / f"{drive:04d}.txt"
    zipped = plain.with_suffix(".txt.gz")
    return zipped if zipped.exists() and not plain.exists() else plain


def _read(folder: Path, drive: int, parse: Callable[[list[str]], Row]) -> list[Row]:
    path, rows = _file(folder, drive), []
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if words := line.replace(",", " ").split():
            try:
                rows.append(parse(words))
            except ValueError as error:
                raise InputError(f"{path}: line {number}: {error}") from None
    return rows


def _box(form: list[str], words: list[str], frames: int) -> Box:
    _check_count(words, len(form))
    named = {name: word for name, word in zip(form, words, strict=True) if name != "-"}
    kind, frame = named.pop("kind", "").lower(), _number(named.pop("frame"))
    if not frame.is_integer() or not 0 <= frame < frames:
        raise ValueError(f"has frame {frame:g}, but oxts has frames 0 to {frames - 1}")
    return Box(int(frame), kind, **{name: _number(word) for name, word in named.items()})


def _numbers(words: list[str], count: int) -> list[float]:
    _check_count(words, count)
    return [_number(word) for word in words]


def _check_count(words: list[str], count: int) -> None:
    if len(words) != count:
        raise ValueError(f"has {len(words)} columns, not {count}")


def _number(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"{word} is not a finite number")
    return number
