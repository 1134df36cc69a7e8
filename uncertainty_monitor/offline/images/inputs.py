"""The images that `estimate` works on, from files or from a bag, and the messages that go along with them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

from uncertainty_monitor.bags.bag import Bag, BagTopic
from uncertainty_monitor.bags.storage import Message
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.images import FORMATS, IMAGE_TYPES, CameraFrame, FrameError, read_file, read_message
from uncertainty_monitor.wire import Kind, kind_of

#: Files have no header. Their stamps start after zero, which ROS takes for no time at all.
_START, _FRAME_ID = SECOND, "camera"
_CARRIED = Kind.CAMERA, Kind.TRANSFORMS, Kind.MOTION, Kind.PLAN
_PARTS = 5
Item = TypeVar("Item")
Warn = Callable[[str], None]
Progress = Callable[[float], None]


class EncodedImage(NamedTuple):
    """An image that has not been decoded yet. Its name is that of its file, or its time in the bag."""

    name: str
    arrival: int
    decode: Callable[[], CameraFrame]

    @contextmanager
    def skipped_on_error(self, warn: Warn) -> Iterator[None]:
        """Turn a FrameError within the block into a warning that names this image."""
        try:
            yield
        except FrameError as error:
            warn(f"left out {self.name}: {error}")


class ImageSource(NamedTuple):
    """Images and the messages of the `carried` topics, in order of arrival."""

    items: Iterator[EncodedImage | Message]
    image_count: int
    carried: list[BagTopic]
    bag: Bag | None

    def images(self) -> Iterator[EncodedImage]:
        """The images alone."""
        return (item for item in self.items if isinstance(item, EncodedImage))

    def check_outside(self, out: Path) -> None:
        """Refuse to write into the bag that is being read."""
        if self.bag and out.resolve().is_relative_to(self.bag.path.resolve()):
            raise InputError(f"the output would be written into or over the bag {self.bag.path}. Choose another --out")

    def warn_of_damage(self, warn: Warn) -> None:
        """Call this after reading, which is what finds the damage."""
        if self.bag and self.bag.damage:
            warn(f"{self.bag.path}: the bag is partial: {'; '.join(self.bag.damage)}")


@contextmanager
def open_images(path: Path, topic: str = "", fps: float = 1) -> Iterator[ImageSource]:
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
        images = (
            EncodedImage(file.name, at, partial(_read, file, at)) for file, at in zip(files, stamps, strict=False)
        )
        yield ImageSource(images, len(files), [], None)


def hold_out(frames: list[Item]) -> tuple[list[Item], list[Item]]:
    """The frames to train on, and the last fifth. Neighbouring frames are alike, so a random split would leak."""
    if not (held := len(frames) // _PARTS):
        raise InputError(f"{len(frames)} images can be used, and at least {_PARTS} are needed")
    return frames[:-held], frames[-held:]


def _is_image(path: Path) -> bool:
    return path.suffix[1:].lower() in FORMATS and not path.name.startswith(".") and not path.is_dir()


def _natural(path: Path) -> tuple[list[str | Decimal], str]:
    """frame_2 comes before frame_10, and a time of 7.25 before 7.5."""
    parts = re.split(r"(\d+(?:\.\d+)?)", path.stem.lower())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def _read(path: Path, stamp: int) -> CameraFrame:
    try:
        return CameraFrame(stamp, _FRAME_ID, read_file(path.read_bytes()))
    except OSError as error:
        raise FrameError(error.strerror) from None


def _image_topic(bag: Bag, wanted: str) -> BagTopic:
    cameras = {name: topic for name, topic in bag.topics.items() if topic.count and topic.type_name in IMAGE_TYPES}
    if not cameras:
        raise InputError(f"{bag.path}: has no Image or CompressedImage. Its topics are: {bag.listing()}")
    chosen = [topic for name, topic in cameras.items() if not wanted or name.lstrip("/") == wanted.lstrip("/")]
    if len(chosen) != 1:
        problem = f"has no images on {wanted}" if wanted else "has several image topics"
        raise InputError(f"{bag.path}: {problem}. Give --topic one of {', '.join(cameras)}")
    return chosen[0]


def _of_bag(bag: Bag, camera: BagTopic) -> ImageSource:
    carried = [topic for topic in bag.topics.values() if topic.count and kind_of(topic.type_name) in _CARRIED]
    items = (
        EncodedImage(
            f"{arrival // SECOND}.{arrival % SECOND:09d}", arrival, partial(read_message, camera.type_name, data)
        )
        if topic == camera.name
        else (topic, arrival, data)
        for topic, arrival, data in bag.messages([camera.name, *(topic.name for topic in carried)])
    )
    return ImageSource(items, camera.count, carried, bag)
