"""One fit: first each source, and then the trees, on the features that the monitor computes with those sources."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from uncertainty_monitor.belief.existence.learned import feature_names
from uncertainty_monitor.belief.model import Model, settings_of
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.fitting.gather import Gathered
from uncertainty_monitor.offline.fitting.hindsight import Chances, hindsight
from uncertainty_monitor.offline.fitting.sources import fit_source
from uncertainty_monitor.offline.fitting.trees import fit_trees
from uncertainty_monitor.offline.replay.truth import UNKNOWN

#: Replays the drives with a model or with none, and with so many subsets of the sources for each example.
Replay = Callable[[Model | None, int], Sequence[Gathered]]
#: Only the trees need these, and they take most of the memory.
_SUBSETS = 3
_LEAST_EXAMPLES = 500


def fit(replay: Replay, config: Config, *, labelled: bool) -> Model:
    """Fit a model to the drives that `replay` gives."""
    names = sorted(config.sources)
    sensors = [config.sources[name].sensor or place for place, name in enumerate(names)]

    def targets(drives: Sequence[Gathered], without: int | None = None) -> Chances:
        sharing = 1 if without is None else sensors.count(sensors[without])
        guessed = np.concatenate([hindsight(drive, without, sharing) for drive in drives])
        return _with_labels(guessed, drives) if labelled else guessed

    def fit_sources(drives: Sequence[Gathered]) -> Model:
        return Model(
            fitted_with="labels" if labelled else "hindsight",
            in_image=drives[0].in_image,
            settings=settings_of(config),
            sources={name: fit_source(index, drives, targets(drives, index)) for index, name in enumerate(names)},
            features=feature_names(names),
            trees=[],
        )

    drives = replay(None, 0)
    if (found := int(np.isfinite(targets(drives)).sum())) < _LEAST_EXAMPLES:
        raise InputError(
            f"only {found} detections are there to learn from, and {_LEAST_EXAMPLES} are the least. Give more drives"
        )
    # Hindsight improves once the scores are calibrated, so the sources are fitted twice.
    for subsets in (0, _SUBSETS):
        model = fit_sources(drives)
        drives = replay(model, subsets)
    features = [drive.features for drive in drives]
    return model.model_copy(update={"trees": fit_trees(features, targets(drives), len(names))})


def _with_labels(guessed: Chances, drives: Sequence[Gathered]) -> Chances:
    """Labels and hindsight count equally.

    Labelled drives are few, and are often those that the detectors were trained on, where even a low score is right.
    Fitted to the labels alone, the model trusts such scores on new drives.
    """
    verdicts = np.concatenate([drive.verdicts for drive in drives])
    return np.where(verdicts == UNKNOWN, np.nan, np.where(np.isnan(guessed), verdicts, (verdicts + guessed) / 2))
