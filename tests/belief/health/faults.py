"""Edits that give a Sensor a fault of content."""

from itertools import count

import numpy as np


def blamed(statuses):
    return {source.name for status in statuses for source in status.sources if not source.healthy}


def blind(rows):
    return rows[:0]


def short_sighted(rows):
    return rows[np.hypot(rows["x"], rows["y"]) < 15]


def moved(shift=0j, degrees=0.0):
    def edit(rows):
        places = (rows["x"] + 1j * rows["y"]) * np.exp(1j * np.radians(degrees)) + shift
        rows["x"], rows["y"] = places.real, places.imag
        return rows

    return edit


def ghosting(rows):
    ghosts = rows[:3].copy()
    ghosts["x"], ghosts["y"] = (16, 22, -15), (-2.2, 0.5, 0)
    return np.concatenate([rows, ghosts])


def flickering(*, together):
    frames = count()
    return lambda rows: rows[(np.arange(len(rows)) * (not together) + next(frames)) % 2 == 0]


def drifting(rows):
    rows["score"] *= 0.5
    return rows


def frozen():
    kept = []
    return lambda rows: (kept or kept.append(rows) or kept)[0]


def not_finite(rows):
    rows["x"] = np.nan
    return rows


def beside_in_the_image(rows):
    rows["x"] += 150
    return rows
