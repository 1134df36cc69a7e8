"""Injects faults on schedule, between a bag and the monitor's handlers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from uncertainty_monitor.belief.frames import TfBuffer
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.monitor import Handler, Topic
from uncertainty_monitor.offline.inject.faults import FaultInjector
from uncertainty_monitor.offline.inject.injection import ALL, Injection, check
from uncertainty_monitor.wire import Kind, Layout, read_transforms
from uncertainty_monitor.wiring import TF_STATIC


class FaultSchedule:
    """The faults of one drive. `seconds_at` turns an arrival into seconds into the drive."""

    def __init__(
        self, bag: Path, faults: Sequence[Injection], config: Config, seconds_at: Callable[[int], float]
    ) -> None:
        check(faults, config)
        self._bag, self._config, self._seconds_at, self._frames = bag, config, seconds_at, TfBuffer()
        self._faults = faults
        self._unmet = dict.fromkeys(faults)

    def wrap(self, topic: Topic, layout: Layout | None, handler: Handler) -> Handler:
        """The handler to call in place of the monitor's own."""
        sources = self._config.sources
        if topic.kind is Kind.TRANSFORMS:
            return partial(self._note_transforms, topic.name, handler)
        if topic.kind is None:
            return partial(
                self._heartbeat, [name for name in sources if sources[name].heartbeat == topic.name], handler
            )
        for name, source in sources.items():
            if source.topic == topic.name and layout and any(f.source in (name, ALL) for f in self._faults):
                return partial(self._inject, name, FaultInjector(name, self._config, layout, self._frames), handler)
        return handler

    def check_met(self, duration: float) -> None:
        """Refuse a fault that changed nothing, since the run would seem to have passed it."""
        for fault in self._unmet:
            raise InputError(f"{self._bag}: --inject {fault} meets no message. The drive lasts {duration:.1f} s")

    def _active(self, source: str, now: int) -> list[Injection]:
        seconds = self._seconds_at(now)
        return [fault for fault in self._faults if fault.affects(source, seconds)]

    def _inject(self, source: str, injector: FaultInjector, handler: Handler, data: bytes, now: int) -> None:
        faults = self._active(source, now)
        for fault in faults:
            self._unmet.pop(fault, None)
        try:
            faulty = injector.apply(data, now, faults)
        except InputError as error:
            raise InputError(f"{self._bag}: {error}") from None
        if faulty is not None:
            handler(faulty, now)

    def _heartbeat(self, sources: list[str], handler: Handler, data: bytes, now: int) -> None:
        """Drop a heartbeat while all the sources that use it are silenced."""
        silences = [[fault for fault in self._active(name, now) if fault.kind == "silent"] for name in sources]
        if not all(silences):
            handler(data, now)
            return
        for faults in silences:
            for fault in faults:
                self._unmet.pop(fault, None)

    def _note_transforms(self, topic: str, handler: Handler, data: bytes, now: int) -> None:
        with suppress(MalformedMessageError):
            for transform in read_transforms(data):
                self._frames.add(transform, now, static=topic == TF_STATIC)
        handler(data, now)
