"""Camera messages and image files as RGB pixels. This module does not import torch.

Where the bytes already hold the pixels, the result is a read-only view of them, so the upload is their only copy.
"""

from __future__ import annotations

import re
import struct
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.Image import DecompressionBombError
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Pixels

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
IMAGE_TYPES = RAW, COMPRESSED
#: Pillow's name for each kind of file that is read.
FORMATS = {"jpg": "JPEG", "jpeg": "JPEG", "png": "PNG", "bmp": "BMP", "ppm": "PPM", "pgm": "PPM"}
FORMATS |= {"tif": "TIFF", "tiff": "TIFF", "webp": "WEBP"}


_LARGEST_SIDE, _MOST_PIXELS = 16384, 2**26
#: Other names for encodings. OpenCV's types do not say their order, and are taken to have its usual one.
_ALIASES = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}
_ENCODING = re.compile(r"(?P<kind>rgba?|bgra?|mono|bayer_(rggb|bggr|gbrg|grbg))(?P<bits>8|16)|uyvy|yuyv")
_DEPTH = re.compile(r"(16u|32f|64f)c1|compresseddepth")
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "uyvy": 2, "yuyv": 2}
_SENSOR_BITS = 10, 12, 14, 16
_JPEG_END = b"\xff\xd9"


class FrameError(InputError):
    """One frame that gives no detections. The next may."""


class CameraFrame(NamedTuple):
    """An image, with its header's stamp in nanoseconds and its coordinate frame."""

    stamp: int
    frame_id: str
    pixels: Pixels


def read_message(type_name: str, data: bytes) -> CameraFrame:
    """A serialized message of one of IMAGE_TYPES."""
    try:
        message = _types().deserialize_cdr(memoryview(data), type_name)
    except (SerdeError, struct.error, ValueError, IndexError, AssertionError):
        raise FrameError(f"the message is cut short, or is no {type_name}") from None
    stamp = message.header.stamp
    pixels = _raw(message) if type_name == RAW else _compressed(message)
    return CameraFrame(stamp.sec * SECOND + stamp.nanosec, message.header.frame_id, pixels)


def read_file(content: bytes) -> Pixels:
    """An image file's content, turned upright as its EXIF orientation says."""
    return _as_rgb(_unpacked(content, upright=True))


@cache
def _types() -> Any:
    return get_typestore(Stores.ROS2_JAZZY)


def _raw(message: Any) -> Pixels:
    name, height, width, step = message.encoding.lower(), message.height, message.width, message.step
    _refuse_depth(message.encoding)
    if not (encoding := _ENCODING.fullmatch(_ALIASES.get(name, name))):
        raise FrameError(f"the encoding {message.encoding!r} is not known. Use RGB, BGR, mono, YUV 4:2:2 or Bayer")
    _check_size(width, height)
    kind, depth = encoding["kind"] or encoding[0], int(encoding["bits"] or 8) // 8
    channels = _CHANNELS.get(kind, 1)
    if step < width * channels * depth:
        raise FrameError(f"a step of {step} bytes cannot hold a row of {width} pixels in {name}")
    if len(message.data) != height * step:
        raise FrameError(f"the image has {len(message.data)} bytes, and its {height} rows need {height * step}")
    sample = f"{'>' if message.is_bigendian else '<'}u{depth}"
    samples: NDArray[Any] = np.ndarray(
        (height, width, channels), sample, message.data, strides=(step, channels * depth, depth)
    )
    if kind in ("uyvy", "yuyv"):
        return _from_yuv(samples, luma=kind.index("y"))
    if kind.startswith("bayer"):
        return _from_bayer(_narrowed(samples[..., 0]), kind[-4:])
    return _as_rgb(_narrowed(samples[..., 2::-1] if kind.startswith("bgr") else samples[..., :3]))


def _compressed(message: Any) -> Pixels:
    _refuse_depth(message.format)
    # CameraInfo describes the pixels as they are stored, so EXIF must not turn them.
    pixels = _unpacked(message.data.tobytes(), upright=False)
    bayer = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", message.format)
    return _from_bayer(pixels[..., 0], bayer[1]) if bayer and pixels.shape[2] == 1 else _as_rgb(pixels)


def _unpacked(content: bytes, *, upright: bool) -> Pixels:
    """Decode an image file to (H, W, 1) or (H, W, 3)."""
    stream = BytesIO(content)
    try:
        image: Image.Image = Image.open(stream, formats=list(dict.fromkeys(FORMATS.values())))
        _check_size(*image.size)
        # A driver that sends its whole buffer pads a cut JPEG with zeros, which libjpeg would decode as pixels.
        if image.format == "JPEG" and content.find(_JPEG_END, stream.tell()) < 0:
            raise FrameError("the JPEG is cut short")
        if image.mode == "F":
            raise FrameError("it is a depth image. Use the camera's colour or mono one")
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        plain = image.mode in ("RGB", "L") or image.mode.startswith("I")
        return _narrowed(np.atleast_3d(np.asarray(image if plain else image.convert("RGB"))))
    except UnidentifiedImageError:
        raise FrameError("the data is no JPEG, PNG or other known kind of image") from None
    except (OSError, ValueError, LookupError, SyntaxError, EOFError, struct.error, DecompressionBombError) as error:
        raise FrameError(f"the image cannot be decoded: {error}") from None


def _refuse_depth(encoding: str) -> None:
    if _DEPTH.search(encoding.lower()):
        raise FrameError(f"{encoding!r} is a depth image. Use the camera's colour or mono topic")


def _check_size(width: int, height: int) -> None:
    if not width or not height:
        raise FrameError(f"the image is empty: {width}x{height}")
    if max(width, height) > _LARGEST_SIDE or width * height > _MOST_PIXELS:
        raise FrameError(f"{width}x{height} is too large: at most {_LARGEST_SIDE} a side, and {_MOST_PIXELS} pixels")


def _as_rgb(pixels: Pixels) -> Pixels:
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def _narrowed(samples: NDArray[Any]) -> Pixels:
    """Scale to 8 bits. Many sensors fill only the low 10 to 14 bits of 16, so the high byte would be black."""
    if samples.itemsize == 1:
        return samples
    used = int(samples.max()).bit_length()
    narrow: Pixels = (samples >> next((bits for bits in _SENSOR_BITS if bits >= used), used) - 8).astype(np.uint8)
    return narrow


def _from_yuv(samples: Pixels, luma: int) -> Pixels:
    """BT.601 with luma from 16 to 235, as cv_bridge takes it. Each pair of pixels shares its U and V."""
    height, width, _ = samples.shape
    if width % 2:
        raise FrameError(f"YUV 4:2:2 needs an even width, not {width}")
    u, v = (samples[:, first::2, 1 - luma] - np.float32(128) for first in (0, 1))
    offsets = 1.596 * v, -0.392 * u - 0.813 * v, 2.017 * u
    pixels = np.empty((height, width, 3), np.uint8)
    for first in (0, 1):
        level = (samples[:, first::2, luma] - np.float32(16)) * 1.164 + 0.5
        for channel, offset in enumerate(offsets):
            pixels[:, first::2, channel] = (level + offset).clip(0, 255)
    return pixels


def _from_bayer(mosaic: Pixels, pattern: str) -> Pixels:
    """Bilinear: a missing colour is the mean of the neighbours that have it. `pattern` is the top left 2x2, by rows."""
    height, width = mosaic.shape
    if min(height, width) == 1:
        raise FrameError(f"{width}x{height} is too small for a Bayer pattern")
    # A reflection keeps each colour in its place.
    padded = np.pad(mosaic, 1, "reflect").astype(np.uint16)
    pixels = np.empty((height, width, 3), np.uint8)
    for top, left, channel in np.ndindex(2, 2, 3):
        around = [(top + down, left + right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
        sites = [(y, x) for y, x in around if pattern[y % 2 * 2 + x % 2] == "rgb"[channel]]
        sites = [(top, left)] if (top, left) in sites else sites
        planes = (padded[1 + y : 1 + y + height - top : 2, 1 + x : 1 + x + width - left : 2] for y, x in sites)
        pixels[top::2, left::2, channel] = sum(planes, len(sites) // 2) // len(sites)
    return pixels
