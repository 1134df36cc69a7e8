"""Frames with their detections drawn in."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Estimates, Floats, Pixels
from uncertainty_monitor.files.destination import check_folder, staged, starts_with_mark

#: Each drawing's JPEG comment, which is how a later run knows it.
_MARK = "drawn by uncertainty-monitor estimate"
_NAME = re.compile(r"\d{6,}-.*\.jpg", re.DOTALL)
_SURE, _UNSURE = np.array([60, 230, 90]), np.array([255, 150, 0])
_BAND_OPACITY = 110
#: Left, top, right and bottom, from centre and size.
_EDGES = np.array([[1, 0, -0.5, 0], [0, 1, 0, -0.5], [1, 0, 0.5, 0], [0, 1, 0, 0.5]])


def edges(box: Floats, covariance: Floats) -> tuple[list[float], list[float]]:
    """A box's left, top, right and bottom, and the standard deviation of each."""
    return (_EDGES @ box).tolist(), np.sqrt(np.diag(_EDGES @ covariance @ _EDGES.T).clip(0)).tolist()


def draw(pixels: Pixels, estimates: Estimates) -> Image.Image:
    """Each box, greener for a higher score, with a band of one standard deviation to either side of each edge."""
    image = Image.fromarray(np.ascontiguousarray(pixels))
    pen, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(max(11, max(image.size) // 110))
    captions = []
    # The best is drawn last, and so lies on top.
    for index in reversed(range(len(estimates.labels))):
        (left, top, right, bottom), deviations = edges(estimates.boxes[index], estimates.covariance[index])
        (left, right), (top, bottom) = sorted((left, right)), sorted((top, bottom))
        colour = tuple((_UNSURE + (_SURE - _UNSURE) * estimates.scores[index]).astype(int).tolist())
        for side, (edge, reach) in enumerate(zip((left, top, right, bottom), deviations, strict=True)):
            band = (left, edge - reach, right, edge + reach) if side % 2 else (edge - reach, top, edge + reach, bottom)
            pen.rectangle(band, (*colour, _BAND_OPACITY))
        pen.rectangle((left, top, right, bottom), outline=colour)
        captions.append((left, top - deviations[1], bottom + deviations[3], colour, _caption(estimates, index)))
    # A caption goes above its box, or else below. In a crowd, the best detections take the room.
    taken = np.zeros(pixels.shape[:2], bool)
    for left, top, bottom, colour, caption in reversed(captions):
        wide, high = (int(size) + 2 for size in pen.textbbox((0, 0), caption, font, spacing=0)[2:])
        x = max(min(int(left), image.width - wide), 0)
        for y in (max(min(int(wanted), image.height - high), 0) for wanted in (top - high, bottom + 1)):
            if not (room := taken[y : y + high, x : x + wide]).any():
                room[:] = True
                pen.rectangle((x, y, x + wide - 1, y + high - 1), (0, 0, 0, 170))
                pen.text((x + 1, y), caption, colour, font, spacing=0)
                break
    return image


def _caption(estimates: Estimates, index: int) -> str:
    figures = {"a": estimates.aleatoric, "e": estimates.epistemic, "s": estimates.sensitivity}
    stated = " ".join(f"{name} {values[index]:.3f}" for name, values in figures.items() if np.isfinite(values[index]))
    return f"{estimates.labels[index]} {estimates.scores[index]:.2f}\n{stated}".strip()


def save(image: Image.Image, folder: Path, number: int, name: str) -> None:
    """Write a drawing, under a name that sorts by its number."""
    image.save(folder / f"{number:06d}-{name[:50].removesuffix('.jpg')}.jpg", quality=92, subsampling=0, comment=_MARK)


def data_url(image: Image.Image, kind: str, **options: int) -> str:
    """An image to embed in a page. `kind` is jpeg or png, and `options` are Pillow's."""
    image.save(file := BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"


def earlier_drawings(folder: Path) -> list[Path]:
    """Those that a run would replace. InputError if anything else has such a name."""
    check_folder(folder, "--draw")
    files = [file for file in folder.glob("*") if _NAME.fullmatch(file.name)]
    if foreign := next((file for file in files if file.is_symlink() or not starts_with_mark(file, _MARK)), None):
        raise InputError(f"{foreign} is not an earlier drawing. Move it, or choose another --draw")
    return files


@contextmanager
def drawings(folder: Path) -> Iterator[Path]:
    """A place to save in. Its drawings replace the folder's earlier ones if the context ends without an error."""
    with staged(folder) as hidden:
        yield hidden
        for file in earlier_drawings(folder):
            file.unlink()
