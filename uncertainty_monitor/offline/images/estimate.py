"""Runs the estimator on every recorded image, and writes a bag of what the node would publish."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from uncertainty_monitor.bags.storage import Message
from uncertainty_monitor.bags.writer import BagWriter, holds_our_bag
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.images import RAW
from uncertainty_monitor.estimate.pipeline.runner import for_the_monitor
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.files.destination import check_replaceable, staged
from uncertainty_monitor.offline.images import drawing
from uncertainty_monitor.offline.images.inputs import EncodedImage, ImageSource, Progress, Warn, open_images
from uncertainty_monitor.wire import layout_of
from uncertainty_monitor.wire.families import FLAT

TOPIC, MAPS = "/detections", "/maps"
_GENERATOR = "uncertainty-monitor estimate"


class EstimateJob(NamedTuple):
    """What to read and where to write. `topic` is for a bag, and `fps` for files."""

    source: Path
    out: Path
    topic: str
    fps: float
    draw: Path | None


@dataclass
class EstimateOutcome:
    """What was done."""

    method: str
    device: str
    frames: int = 0
    left_out: int = 0
    detections: int = 0
    maps: tuple[str, ...] = ()


def estimate(job: EstimateJob, settings: Settings, warn: Warn, progress: Progress) -> EstimateOutcome:
    """Write the bag and the drawings. An earlier run's are replaced only once these are whole."""
    with ExitStack() as stack:
        source = stack.enter_context(open_images(job.source, job.topic, job.fps))
        out = _checked_destination(job, source)
        runner = for_the_monitor(settings)
        outcome = EstimateOutcome(runner.method, runner.device, maps=runner.maps)
        drawings = stack.enter_context(drawing.drawings(job.draw)) if job.draw else None
        bag = stack.enter_context(BagWriter(stack.enter_context(staged(out.parent)) / out.name, _GENERATOR))
        channels = _add_topics(bag, source, warn)
        maps = {name: bag.add_topic(f"{MAPS}/{name}", layout_of(RAW)) for name in runner.maps}
        for item in _decoded_ahead(source.items):
            if not isinstance(item, EncodedImage):
                if item[0] in channels:
                    bag.write(channels[item[0]], *item[1:])
                continue
            number = outcome.frames + outcome.left_out
            progress(number / source.image_count)
            with item.skipped_on_error(warn):
                frame = item.decode()
                estimates = runner(frame.pixels)
                bag.write(channels[TOPIC], item.arrival, estimates.serialize(frame.stamp, frame.frame_id))
                if estimates.maps:
                    for name, channel in maps.items():
                        bag.write(channel, item.arrival, estimates.maps.serialize(name, frame.stamp, frame.frame_id))
                outcome.frames += 1
                outcome.detections += len(estimates.labels)
                if drawings:
                    drawing.save(drawing.draw(frame.pixels, estimates), drawings, number, item.name)
            outcome.left_out = number + 1 - outcome.frames
        source.warn_of_damage(warn)
        if not outcome.frames:
            raise InputError(f"{job.source}: none of its images can be used, so nothing was written")
    return outcome


def _checked_destination(job: EstimateJob, source: ImageSource) -> Path:
    """Refuse, before any work, to write into an input or over what is not ours."""
    out, origin = job.out.resolve(), job.source.resolve()
    source.check_outside(out)
    vacant = out.is_dir() and not any(out.iterdir())
    check_replaceable(job.out, "just an earlier estimate", ours=vacant or holds_our_bag(out, _GENERATOR))
    if job.draw:
        draw = job.draw.resolve()
        if draw.is_relative_to(out) or draw == (origin if origin.is_dir() or source.bag else origin.parent):
            raise InputError("the drawings would be written among the input or into --out. Choose another --draw")
        drawing.earlier_drawings(job.draw)
    return out


def _add_topics(bag: BagWriter, source: ImageSource, warn: Warn) -> dict[str, int]:
    channels = {TOPIC: bag.add_topic(TOPIC, layout_of(FLAT))}
    for topic in source.carried:
        try:
            layout = layout_of(topic.type_name, topic.definition)
        except InputError as error:
            warn(f"left out {topic.name}: {error}")
        else:
            channels[topic.name] = bag.add_topic(topic.name, layout, latched=topic.latched)
    return channels


def _decoded_ahead(items: Iterable[EncodedImage | Message]) -> Iterator[EncodedImage | Message]:
    """The same items, while a second thread decodes the next image."""
    held: list[EncodedImage | Message] = []
    with ThreadPoolExecutor(1) as decoder:
        for item in items:
            if isinstance(item, EncodedImage):
                ready, held = held, [item._replace(decode=decoder.submit(item.decode).result)]
                yield from ready
            else:
                held.append(item)
        yield from held
