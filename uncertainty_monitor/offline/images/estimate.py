"""The estimator on recorded images: a bag of what the node would publish, had it time for every frame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from uncertainty_monitor.bags.storage import Message
from uncertainty_monitor.bags.writer import BagWriter, holds_our_bag
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.images import RAW, FrameError
from uncertainty_monitor.estimate.pipeline.runner import for_the_monitor
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.files.destination import check_replaceable, staged
from uncertainty_monitor.offline.images import drawing
from uncertainty_monitor.offline.images.inputs import Footage, Shot, footage
from uncertainty_monitor.wire import layout_of
from uncertainty_monitor.wire.families import FLAT

TOPIC, MAPS = "/detections", "/maps"
_GENERATOR = "uncertainty-monitor estimate"


class Job(NamedTuple):
    """What to read and where to write. `topic` is for a bag, and `fps` for files."""

    source: Path
    out: Path
    topic: str = ""
    fps: float = 10.0
    draw: Path | None = None


@dataclass
class Outcome:
    """What was done."""

    method: str
    device: str
    frames: int = 0
    left_out: int = 0
    detections: int = 0
    maps: tuple[str, ...] = ()


def estimate(job: Job, settings: Settings, warn: Callable[[str], None], progress: Callable[[float], None]) -> Outcome:
    """Write the bag and the drawings. An earlier run's are replaced only once these are whole."""
    with ExitStack() as stack:
        source = stack.enter_context(footage(job.source, job.topic, job.fps))
        out = _checked_destination(job, source)
        runner = for_the_monitor(settings)
        outcome = Outcome(runner.method, runner.device)
        drawings = stack.enter_context(drawing.drawings(job.draw)) if job.draw else None
        bag = stack.enter_context(BagWriter(stack.enter_context(staged(out.parent)) / out.name, _GENERATOR))
        channels = _add_topics(bag, source, warn)
        maps = {name: bag.add_topic(f"{MAPS}/{name}", layout_of(RAW)) for name in runner.maps}
        outcome.maps = runner.maps
        for item in _decoded_ahead(source.items):
            if not isinstance(item, Shot):
                if item[0] in channels:
                    bag.write(channels[item[0]], *item[1:])
                continue
            number = outcome.frames + outcome.left_out
            progress(number / source.images)
            try:
                frame = item.decode()
                estimates = runner(frame.pixels)
            except FrameError as error:
                warn(f"left out {item.name}: {error}")
                outcome.left_out += 1
                continue
            bag.write(channels[TOPIC], item.arrival, estimates.serialize(frame.stamp, frame.frame_id))
            if estimates.maps:
                for name, channel in maps.items():
                    bag.write(channel, item.arrival, estimates.maps.serialize(name, frame.stamp, frame.frame_id))
            outcome.frames += 1
            outcome.detections += len(estimates.labels)
            if drawings:
                drawing.save(drawing.draw(frame.pixels, estimates), drawings, number, item.name)
        source.warn_of_damage(warn)
        if not outcome.frames:
            raise InputError(f"{job.source}: none of its images can be used, so nothing was written")
    return outcome


def _checked_destination(job: Job, source: Footage) -> Path:
    """Refuse, before any work, to write into an input or over what is not ours."""
    out, origin = job.out.resolve(), job.source.resolve()
    if source.bag and out.is_relative_to(origin):
        raise InputError(f"the output would be written into or over the bag {job.source}. Choose another --out")
    vacant = out.is_dir() and not any(out.iterdir())
    check_replaceable(job.out, "just an earlier estimate", ours=vacant or holds_our_bag(out, _GENERATOR))
    if job.draw:
        draw = job.draw.resolve()
        if draw.is_relative_to(out) or draw == (origin if origin.is_dir() or source.bag else origin.parent):
            raise InputError("the drawings would be written among the input or into --out. Choose another --draw")
        drawing.earlier_drawings(job.draw)
    return out


def _add_topics(bag: BagWriter, source: Footage, warn: Callable[[str], None]) -> dict[str, int]:
    channels = {TOPIC: bag.add_topic(TOPIC, layout_of(FLAT))}
    for topic in source.carried:
        try:
            layout = layout_of(topic.type_name, topic.definition)
        except InputError as error:
            warn(f"left out {topic.name}: {error}")
        else:
            channels[topic.name] = bag.add_topic(topic.name, layout, latched=topic.latched)
    return channels


def _decoded_ahead(items: Iterable[Shot | Message]) -> Iterator[Shot | Message]:
    """The same items. Each image is held back until a second thread has been given the next one to decode."""
    held: list[Shot | Message] = []
    with ThreadPoolExecutor(1) as decoder:
        for item in items:
            if isinstance(item, Shot):
                ready, held = held, [item._replace(decode=decoder.submit(item.decode).result)]
                yield from ready
            else:
                held.append(item)
        yield from held
