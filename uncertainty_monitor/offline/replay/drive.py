"""The driving loop: a bag, through Monitor, to an outlet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeAlias

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.params import resolve
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.monitor import Handler, Monitor, Outlet, Topic
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.inject.schedule import FaultSchedule
from uncertainty_monitor.offline.replay.timeline import Timeline
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Kind, Layout, ObjectReader, layout_of

#: Takes the share of the bag that is done.
Progress: TypeAlias = Callable[[float], None]

#: A longer silence is skipped once this much has been ticked through, since the clock may have jumped by decades.
_LONGEST_SILENCE_NS = 30 * SECOND
_SAMPLE_SIZE, _CONVINCING_FAILURES = 50, 3


def drive(
    bag: Bag,
    config: Config,
    outlet: Outlet,
    progress: Progress | None = None,
    *,
    model: Model | None = None,
    attach: Callable[[Monitor], None] | None = None,
    faults: Sequence[Injection] = (),
) -> Timeline:
    """Feed the bag to a new Monitor, which publishes to `outlet`. A latched stop is reset as soon as that is allowed.

    Time ends at the bag's last record, and the monitor is not shut down, so the end is neither a fault nor published.
    `attach` is given the monitor before it starts. `faults` are injected, and each must affect a message.
    """
    driver = _Driver(config, outlet, model)
    if attach:
        attach(driver.monitor)
    schedule = FaultSchedule(bag.path, faults, config, driver.seconds_at) if faults else None
    monitor, handlers = driver.monitor, _connect(bag, driver.monitor, schedule)
    done, total = 0, sum(bag.topics[topic].count for topic in handlers)
    now = 0
    for batch in bag.batches(handlers):
        for topic, arrival, data in batch:
            if arrival < now or not now:
                driver.tick(arrival)
            elif monitor.due < arrival:
                driver.run_until(arrival)
            handlers[topic](data, arrival)
            now = arrival
        if driver.refusal:
            raise driver.refusal
        done += len(batch)
        if progress:
            progress(done / total)
    if not now:
        raise InputError(f"{bag.path}: no message could be read: {'; '.join(bag.damage)}")
    # Sources that fall silent while the rest of the recording goes on have failed.
    driver.run_until(bag.end)
    if schedule:
        schedule.check_met(driver.timeline.duration)
    return driver.timeline


class _Driver:
    """Replaces the node and its operator: it ticks the monitor, notes each status, and calls reset."""

    def __init__(self, config: Config, outlet: Outlet, model: Model | None) -> None:
        self.timeline = Timeline(list(config.sources))
        self._outlet, self._latched = outlet, False
        self.refusal: InputError | None = None
        self.monitor = Monitor(config, self, model)

    def objects(self, layout: Layout, data: bytes, now: int) -> None:
        try:
            self._outlet.objects(layout, data, now)
        except InputError as error:  # Raised here, it would pass for the monitor's own failure.
            self.refusal = self.refusal or error

    def status(self, status: Status) -> None:
        self._latched = status.latched
        self.timeline.record(status, self.monitor.speed, self.monitor)
        self._outlet.status(status)

    def diagnostics(self, status: Status) -> None:
        self._outlet.diagnostics(status)

    def seconds_at(self, now: int) -> float:
        """How far into the drive the present is, as the timeline counts."""
        last = self.timeline.last
        return self.timeline.duration + (now - last.stamp) / SECOND if last else 0.0

    def tick(self, now: int) -> None:
        self.monitor.tick(now)
        if self._latched:
            self.monitor.reset(now)

    def run_until(self, time: int) -> None:
        skip_from = self.monitor.due + _LONGEST_SILENCE_NS
        while (due := self.monitor.due) < time:
            self.tick(due if due < skip_from else time)


def layout_in(bag: Bag, topic: str) -> Layout:
    """The layout of a topic's messages: the bag's own, or else the installed or the bundled one."""
    return layout_of(bag.topics[topic].type_name, bag.topics[topic].definition)


def sample(bag: Bag, topic: str) -> list[Detections]:
    """A source's first well-formed frames. InputError if it is plain that the layout does not fit the messages."""
    reader, frames, failures = ObjectReader(layout_in(bag, topic)), [], 0
    for _, _, data in islice(bag.messages([topic]), _SAMPLE_SIZE):
        try:
            frames.append(reader.read(data))
        except MalformedMessageError:
            failures += 1
    # An empty frame reads the same in every layout, so it proves nothing.
    if failures >= _CONVINCING_FAILURES and not bag.topics[topic].definition and not any(len(f.rows) for f in frames):
        raise InputError(
            f"its messages are not today's {bag.topics[topic].type_name}, and the bag holds no definition. "
            "It is probably an older layout: record it again, or migrate it with rosbags-convert"
        )
    return frames


def _connect(bag: Bag, monitor: Monitor, schedule: FaultSchedule | None) -> dict[str, Handler]:
    if silent := [
        resolve(topic.name) for topic in monitor.topics if topic.required and not bag.has(resolve(topic.name))
    ]:
        raise InputError(f"{bag.path}: no messages on {', '.join(silent)}. The bag's topics are: {bag.listing()}")
    handlers: dict[str, Handler] = {}
    spellings: dict[str, str] = {}
    for topic in monitor.topics:
        name = resolve(topic.name)
        if spellings.setdefault(name, topic.name) != topic.name:
            raise InputError(f"the parameters name one topic as both {spellings[name]} and {topic.name}. Use one form")
        if not bag.has(name):
            monitor.explain_silence(topic.name, "is not in the bag")
        else:
            try:
                handlers[name] = _handler(bag, monitor, topic, schedule)
            except InputError as error:
                place = "" if topic.name in str(error) else f"{name}: "
                raise InputError(f"{bag.path}: {place}{error}") from None
    return handlers


def _handler(bag: Bag, monitor: Monitor, topic: Topic, schedule: FaultSchedule | None) -> Handler:
    name = resolve(topic.name)
    layout = layout_in(bag, name) if topic.kind else None
    handler = monitor.connect(topic.name, layout)
    if topic.kind is Kind.OBJECTS and not bag.topics[name].definition:
        sample(bag, name)
    return schedule.wrap(topic, layout, handler) if schedule else handler
