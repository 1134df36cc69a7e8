"""The page of a stochastic segmentation network's factors. It needs the `estimate` extra."""

from __future__ import annotations

from base64 import b64encode
from colorsys import hsv_to_rgb
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uncertainty_monitor.estimate.estimates import Floats, Pixels
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.stochastic.explanation import FactorExplanation, explanation, load, predict
from uncertainty_monitor.estimate.stochastic.rotation import Criterion
from uncertainty_monitor.estimate.torch.network import Detector
from uncertainty_monitor.files.destination import check_replaceable, staged, starts_with_mark
from uncertainty_monitor.offline.images.drawing import data_url
from uncertainty_monitor.offline.pages import write_page

GENERATOR = "uncertainty-monitor explain"
_LARGEST_PHOTO = 1200, 1200
#: A factor's caption names this many changes of class, of those that make up at least this share of its flow.
_MOVES, _LEAST_MOVE = 3, 0.05
_GOLDEN = (5**0.5 - 1) / 2


def explain(
    image: Pixels,
    out: Path,
    settings: Settings,
    detector: Detector | None = None,
    *,
    rotation: Criterion = "varimax",
    title: str = "an image",
) -> FactorExplanation:
    """Write the page for an RGB image (height, width, 3), and return what it shows. Only such a page is replaced.

    Give `detector` to use a torch module of your own, in place of the ONNX file that the settings name.
    """
    ours = starts_with_mark(out, f'name="generator" content="{GENERATOR}"')
    check_replaceable(out, "an earlier page of explain", ours=ours)
    network = load(settings, detector)
    found = explanation(predict(network, image, settings), settings.classes or network.info.classes, rotation)
    content = _content(image, found)
    with staged(out.parent) as folder:
        write_page(folder / out.name, "explain.html.j2", content, generator=GENERATOR, title=title, rotation=rotation)
    return found


def _content(image: Pixels, found: FactorExplanation) -> dict[str, Any]:
    count, height, width = found.mean.shape
    colours = np.array([hsv_to_rgb((0.55 + n * _GOLDEN) % 1, 0.85, (250, 205, 150)[n % 3]) for n in range(count)])
    photo = Image.fromarray(image)
    photo.thumbnail(_LARGEST_PHOTO)
    winners = found.mean.argmax(axis=0)
    return {
        "classes": found.classes,
        "aspect": f"{image.shape[1]} / {image.shape[0]}",
        "photo": data_url(photo, "jpeg"),
        "backdrop": data_url(photo.convert("L").point(lambda level: 128 + level // 2), "jpeg"),
        "factors": [_factor(flows.clip(min=0), winners, colours) for flows in found.flows],
        "model": {
            "height": height,
            "width": width,
            "colours": colours.round().astype(int).tolist(),
            "mean": _text(found.mean),
            "loadings": [_text(each) for each in found.loadings],
        },
    }


def _factor(gains: Floats, winners: NDArray[np.intp], colours: NDArray[np.float64]) -> dict[str, Any]:
    """`gains` (C, h, w) is the probability that each class takes a pixel from its winner."""
    changed, count = gains.sum(axis=0), len(gains)
    # On a straight line the mean's winner keeps one side, so it seldom loses more than half.
    opacity = 255 * np.sqrt(2 * changed).clip(max=1)
    picture = np.dstack([colours[gains.argmax(axis=0)], opacity]).round().astype(np.uint8)
    moved = np.stack([np.bincount(winners.ravel(), each.ravel(), count) for each in gains], axis=1).ravel()
    largest = [move for move in np.argsort(-moved)[:_MOVES].tolist() if moved[move] > _LEAST_MOVE * moved.sum()]
    return {
        "flow": data_url(Image.fromarray(picture), "png"),
        "share": float(changed.mean()),
        "moves": [divmod(move, count) for move in largest],
    }


def _text(values: Floats) -> str:
    return b64encode(values.astype("<f4").tobytes()).decode()
