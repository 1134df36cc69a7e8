"""From images and a model to audit.json and audit.html."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor import __version__
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.answers import Criteria
from uncertainty_monitor.estimate.pipeline.runner import Runner
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.shifting import scaled
from uncertainty_monitor.files.checksum import dump_json
from uncertainty_monitor.files.destination import check_folder, check_replaceable, staged, starts_with_mark
from uncertainty_monitor.offline.audit.findings import Findings, Measure
from uncertainty_monitor.offline.images.inputs import Progress, Warn, open_images
from uncertainty_monitor.offline.pages import write_page

FIGURES, PAGE = "audit.json", "audit.html"
_GENERATOR = "uncertainty-monitor audit"
_MARKS = {FIGURES: f'"generator": "{_GENERATOR}"', PAGE: f'<meta name="generator" content="{_GENERATOR}">'}
_RANDOM_METHODS = "dropout", "factors"


class AuditJob(NamedTuple):
    """What to read and where to write. `frames` of 0 is all of them."""

    source: Path
    out: Path
    topic: str
    frames: int
    consecutive: bool
    graze: float
    border: int


def audit(job: AuditJob, settings: Settings, warn: Warn, progress: Progress) -> tuple[dict[str, Any], list[Measure]]:
    """Write both files, and return the record of the run and its measures."""
    # Near a score of zero, every anchor would be a candidate.
    criteria = Criteria(settings.threshold, settings.overlap, min(job.graze, settings.threshold / 2), job.border)
    with open_images(job.source, job.topic) as source:
        source.check_outside(job.out)
        _check(job.out)
        with staged(job.out) as hidden:
            # Neither MetaSeg nor the failure predictor changes which objects are reported.
            runner = Runner(settings.model_copy(update={"threshold": criteria.floor, "metaseg": "", "failure": ""}))
            findings = Findings(runner, criteria, consecutive=job.consecutive, repeat=runner.method in _RANDOM_METHODS)
            wanted, frames, left_out = min(job.frames or source.image_count, source.image_count), 0, 0
            for number, image in enumerate(islice(source.images(), wanted)):
                progress(number / wanted)
                with image.skipped_on_error(warn):
                    pixels = image.decode().pixels
                    findings.add(number, image.name, scaled(pixels, runner.scaled_size(pixels.shape[:2])))
                    frames += 1
                left_out = number + 1 - frames
            source.warn_of_damage(warn)
            if not frames:
                raise InputError(f"{job.source}: none of its images can be used, so nothing was written")
            run = {
                "generator": _GENERATOR,
                "version": __version__,
                "source": str(job.source),
                "frames": frames,
                "left_out": left_out,
                "method": runner.method,
                "device": runner.device,
                "criteria": criteria._asdict(),
                "settings": settings.model_dump(mode="json"),
            }
            _write(hidden, run, findings.measures)
            _check(job.out)
    return run, findings.measures


def _check(out: Path) -> None:
    check_folder(out)
    for name, mark in _MARKS.items():
        check_replaceable(out / name, "an earlier audit's", ours=starts_with_mark(out / name, mark))


def _write(folder: Path, run: dict[str, Any], measures: list[Measure]) -> None:
    record = dict(run)
    for measure in measures:
        record.setdefault(measure.test, {})[measure.subject] = measure.record()
    dump_json(folder / FIGURES, record, indent=2)
    write_page(folder / PAGE, "audit.html.j2", run, measures=measures)
