"""The worst case of one frame under one measure, and its pictures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from uncertainty_monitor.estimate.answers import ObjectComparison, PixelComparison
from uncertainty_monitor.estimate.boxes import Reals, corners
from uncertainty_monitor.estimate.estimates import Pixels
from uncertainty_monitor.offline.images.drawing import data_url

_TILE, _LEAST_SPAN, _CONTEXT, _WIDEST = 200, 48, 1.4, 1200
_COLOURS = {"steady": (60, 230, 90), "grazed": (255, 170, 0), "changed": (255, 50, 50)}


class NamedImage(NamedTuple):
    """An image that the model was given, and what to call it."""

    name: str
    pixels: Pixels


class Tile(NamedTuple):
    """A picture as a data URL. `state` is steady, grazed or changed."""

    name: str
    prediction: str
    state: str
    picture: str


class Case(NamedTuple):
    """One frame's worst change. A greater `severity` is worse."""

    severity: float
    frame: str
    finding: str
    #: Centre and size in the model's pixels, of an object.
    box: list[float] | None
    tiles: list[Tile]


def object_case(frame: str, comparison: ObjectComparison, views: Sequence[NamedImage]) -> Case | None:
    """The object with the most changes that are no graze, and of those the best score. Later views are context."""
    firm, grazed, reported = comparison.firm(), comparison.changes()["grazed"], comparison.reported()
    if not (unsteady := (firm | grazed).any(axis=0)).any():
        return None
    severities = np.where(unsteady, firm.sum(axis=0) + np.nanmax(comparison.scores, axis=0), 0)
    worst = int(severities.argmax())
    labels, scores, boxes = comparison.labels[:, worst], comparison.scores[:, worst], comparison.boxes[:, worst]
    states = ["steady", *np.select([firm[:, worst], grazed[:, worst]], ["changed", "grazed"], "steady").tolist()]
    tiles = []
    for view, label, score, box, state, is_reported in zip(
        views, labels, scores, boxes, states, reported[:, worst], strict=False
    ):
        trace = f"{label} {score:.2f}"
        prediction = trace if is_reported else "nothing" if np.isnan(score) else f"nothing ({trace})"
        tiles.append(
            Tile(view.name, prediction, state, _close_up(view.pixels, boxes[0], box, state if is_reported else None))
        )
    tiles += (Tile(v.name, "there", "steady", _close_up(v.pixels, boxes[0], None, None)) for v in views[len(tiles) :])
    best = int(np.nanargmax(scores))
    kinds = ", ".join(f"{kind} {at[:, worst].sum()}" for kind, at in comparison.changes().items() if at[:, worst].any())
    finding = f"{labels[best]}, scoring up to {scores[best]:.2f}: {kinds}"
    return Case(float(severities[worst]), frame, finding, boxes[best].round(1).tolist(), tiles)


def pixel_case(frame: str, comparison: PixelComparison, view: NamedImage) -> Case | None:
    """The image, redder where more of the views change a pixel's class."""
    if not (tally := comparison.tally()).unsteady:
        return None
    share = comparison.changed().mean(axis=0)[..., None]
    red = np.where(share > 0, 0.5 + share / 2, 0)
    picture = Image.fromarray((view.pixels * 0.7 * (1 - red) + red * _COLOURS["changed"]).astype(np.uint8))
    picture.thumbnail((_WIDEST, _WIDEST))
    tile = Tile(view.name, "red pixels change class", "changed", data_url(picture, "jpeg", quality=88, subsampling=0))
    return Case(tally.probability, frame, f"{tally.at_least_once:.2%} of the evaluated pixels change", None, [tile])


def _close_up(pixels: Pixels, around: Reals, box: Reals | None, state: str | None) -> str:
    """A square about one box, with another drawn in: in its state's colour, or thin and white if it has none."""
    span = max(round(float(around[2:].max()) * _CONTEXT), _LEAST_SPAN)
    left, top = (round(float(centre) - span / 2) for centre in around[:2])
    picture = Image.fromarray(pixels).crop((left, top, left + span, top + span)).resize((_TILE, _TILE))
    if box is not None:
        edges = (np.sort(corners(box), axis=0) - [left, top]) * _TILE / span
        colour, width = (_COLOURS[state], 3) if state else ((255, 255, 255), 1)
        ImageDraw.Draw(picture).rectangle(edges.ravel().tolist(), outline=colour, width=width)
    return data_url(picture, "jpeg", quality=88, subsampling=0)
