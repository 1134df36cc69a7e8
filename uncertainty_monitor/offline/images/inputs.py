"""The images that `estimate` works on, from files or from a bag, and the messages that go along with them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from uncertainty_monitor.bags.bag import Bag, BagTopic
from uncertainty_monitor.bags.storage import Message
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.images import FORMATS, IMAGE_TYPES, Frame, FrameError, read_file, read_message
from uncertainty_monitor.wire import Kind, kind_of

#: Files have no header. Their stamps start after zero, which ROS takes for no time at all.
_START, _FRAME_ID = SECOND, "camera"
_CARRIED = Kind.CAMERA, Kind.TRANSFORMS, Kind.MOTION, Kind.PLAN


class Shot(NamedTuple):
    """An image that has not been decoded yet. Its name is that of its file, or its time in the bag."""

    name: str
    arrival: int
    decode: Callable[[], Frame]


class Footage(NamedTuple):
    """Images and the messages of the `carried` topics, in order of arrival."""

    items: Iterator[Shot | Message]
    images: int
    carried: list[BagTopic]
    bag: Bag | None

    def shots(self) -> Iterator[Shot]:
        """The images alone."""
        return (item for item in self.items if isinstance(item, Shot))

    def warn_of_damage(self, warn: Callable[[str], None]) -> None:
        """Call this last, since damage is found as the bag is read."""
        if self.bag and self.bag.damage:
            warn(f"{self.bag.path}: the bag is partial: {'; '.join(self.bag.damage)}")


@contextmanager
def footage(path: Path, topic: str, fps: float) -> Iterator[Footage]:
    """Open a bag, a folder of images or one image."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    entries = list(path.iterdir()) if path.is_dir() else [path]
    files = sorted(filter(_is_image, entries), key=_natural)
    if any({".mcap", ".db3"} & set(entry.suffixes) for entry in entries) or (path.is_file() and not files):
        with Bag(path) as bag:
            yield _of_bag(bag, _image_topic(bag, topic))
    elif not files:
        raise InputError(f"{path}: holds neither a bag nor images ({', '.join(FORMATS)})")
    elif topic:
        raise InputError(f"--topic is for a bag, and {path} is none")
    else:
        stamps = (_START + round(number * SECOND / fps) for number in count())
        shots = (Shot(file.name, at, partial(_read, file, at)) for file, at in zip(files, stamps, strict=False))
        yield Footage(shots, len(files), [], None)


def _is_image(path: Path) -> bool:
    return path.suffix[1:].lower() in FORMATS and not path.name.startswith(".") and not path.is_dir()


def _natural(path: Path) -> tuple[list[str | Decimal], str]:
    """frame_2 comes before frame_10, and a time of 7.25 before 7.5."""
    parts = re.split(r"(\d+(?:\.\d+)?)", path.stem.lower())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def _read(path: Path, stamp: int) -> Frame:
    try:
        return Frame(stamp, _FRAME_ID, read_file(path.read_bytes()))
    except OSError as error:
        raise FrameError(error.strerror) from None


def _image_topic(bag: Bag, wish: str) -> BagTopic:
    cameras = {name: topic for name, topic in bag.topics.items() if topic.count and topic.type_name in IMAGE_TYPES}
    if not cameras:
        raise InputError(f"{bag.path}: has no Image or CompressedImage. Its topics are: {bag.listing()}")
    chosen = [topic for name, topic in cameras.items() if not wish or name.lstrip("/") == wish.lstrip("/")]
    if len(chosen) != 1:
        problem = f"has no images on {wish}" if wish else "has several image topics"
        raise InputError(f"{bag.path}: {problem}. Give --topic one of {', '.join(cameras)}")
    return chosen[0]


def _of_bag(bag: Bag, camera: BagTopic) -> Footage:
    carried = [topic for topic in bag.topics.values() if topic.count and kind_of(topic.type_name) in _CARRIED]
    items = (
        Shot(f"{arrival // SECOND}.{arrival % SECOND:09d}", arrival, partial(read_message, camera.type_name, data))
        if topic == camera.name
        else (topic, arrival, data)
        for topic, arrival, data in bag.messages([camera.name, *(topic.name for topic in carried)])
    )
    return Footage(items, camera.count, carried, bag)
