"""`recorder_node`: keeps the last seconds of the monitor's topics, and writes a clip around each corner case.

The mode is the real monitor's. What is doubtful in a frame is found by a `Monitor` in this process, which publishes
nothing, so the real one does no work for the recorder.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic_ns

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from std_srvs.srv import Trigger as TriggerService

from uncertainty_monitor.belief import model
from uncertainty_monitor.clips.builder import MEGABYTE, ClipBuilder
from uncertainty_monitor.clips.clip import Channel, Entry
from uncertainty_monitor.clips.settings import NODE, RecorderSettings
from uncertainty_monitor.clips.store import ClipStore
from uncertainty_monitor.clips.triggers import Event, ModeTrigger, SceneTriggers, Trigger
from uncertainty_monitor.clips.writer import ClipWriter
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.params import resolve
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.monitor import Handler, Monitor
from uncertainty_monitor.ros.clocks import BEAT, SimulatedTime, SteadyTime
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.parameters import configure_recorder
from uncertainty_monitor.ros.recorder.taps import Offer, Tap
from uncertainty_monitor.ros.session import message_class, on_signal, resolved_topic, run_node
from uncertainty_monitor.ros.tools.watch import status_from
from uncertainty_monitor.ros.warm_up import warm_up
from uncertainty_monitor.wire import layout_of

_POLL_PERIOD = SECOND // 4
#: How long discovery may take, and simulated time may stand still before the open clip is finished.
_PATIENCE = 5 * SECOND
#: Messages that DDS holds for each topic. Extra topics may be images, and get less.
_DEPTH, _EXTRA_DEPTH = 200, 30
_LIMITED = "the rate limit allows no further clip yet. See clips_per_hour"


class RecorderNode:
    """Feeds the builder with messages, time and triggers."""

    def __init__(self, node: Node, settings: RecorderSettings, config: Config, builder: ClipBuilder) -> None:
        self._node, self._builder = node, builder
        self._modes = ModeTrigger(settings.triggers, self._fire)
        scenes = SceneTriggers(settings.triggers, list(config.sources), self._fire)
        self._monitor = Monitor(config, scenes, model.load(config))
        scenes.attach(self._monitor)
        node.create_service(TriggerService, "~/trigger", self._on_request)
        self._inbox = Inbox(node)
        simulated = node.get_parameter("use_sim_time").value
        self._clock = SimulatedTime(self._monitor, self._inbox) if simulated else SteadyTime(self._monitor)

        unmapped: dict[str, str] = {}

        def remap(topic: str) -> str:
            unmapped.setdefault(name := resolved_topic(node, topic), topic)
            return name

        def full(topic: str) -> str:
            return remap(resolve(topic, settings.monitor))

        self._inputs = {full(topic.name): topic for topic in self._monitor.topics}
        self._status = full("~/status")
        self._own = {*self._inputs, self._status, full("~/objects")}
        extra = {remap(topic) for topic in settings.topics}
        expected = {self._status, *extra, *(name for name, topic in self._inputs.items() if topic.required)}
        self._taps = [
            Tap(
                name,
                unmapped[name],
                _DEPTH if name in self._own else _EXTRA_DEPTH,
                partial(self._connect, name),
                partial(builder.lose, name),
                expected=name in expected,
                latched=name in self._inputs and self._inputs[name].latched,
            )
            for name in sorted(self._own | extra)
        ]
        self._refused = 0
        self._stopping = False

    def run(self) -> None:
        """Record until `stop`. However it ends, the open clip is finished."""
        gc.collect()
        gc.freeze()
        try:
            self._spin()
        finally:
            self._builder.finish("the recorder was stopped")

    def stop(self) -> None:
        """Have `run` return. Safe in a signal handler."""
        self._stopping = True

    def _spin(self) -> None:
        clock = self._clock
        began = moved = next_poll = monotonic_ns()
        while not self._stopping:
            before, message = clock.now, self._inbox.take(BEAT)
            clock.wake(steady := monotonic_ns())
            if message:
                message[0](message[1])
            clock.keep_up()
            self._builder.advance(clock.now)
            if clock.now != before:
                moved = steady
            elif steady - moved > _PATIENCE:
                self._builder.finish("the clock stopped")
                moved = steady
            if steady >= next_poll:
                next_poll = steady + _POLL_PERIOD
                for tap in self._taps:
                    tap.poll_graph(self._node, self._inbox, patient=steady - began < _PATIENCE)

    def _connect(self, name: str, offer: Offer) -> Callable[[bytes], None]:
        layout, topic = layout_of(offer.type_name), self._inputs.get(name)
        # A heartbeat may be an image, which is recorded only as far as there is room.
        extra = name not in self._own or bool(topic and not topic.kind)
        channel = Channel(name, layout, offer.latched, bool(topic and topic.required), extra)
        watch: Handler | None = None
        if topic:
            watch = self._monitor.connect(topic.name, layout if topic.kind else None)
        elif name == self._status:
            watch = partial(self._on_status, message_class("uncertainty_monitor/msg/MonitorStatus"))

        def take(data: bytes) -> None:
            self._builder.take(Entry(self._clock.now, channel, data))
            if watch:
                watch(data, self._clock.now)

        return take

    def _on_status(self, message_type: type, data: bytes, now: int) -> None:
        with suppress(RuntimeError):  # A malformed one is recorded all the same.
            if now:
                self._modes.take(status_from(deserialize_message(data, message_type)), now)

    def _fire(self, event: Event) -> bool:
        # The monitor here ticks at times of its own, which on a clock that has gone back may lie ahead.
        self._builder.advance(self._clock.now)
        recorded = self._builder.fire(event._replace(time=self._clock.now))
        if not recorded:
            self._refused += 1
            line = f"{_LIMITED}. Triggers refused so far: {self._refused}. The latest: {event.text}"
            self._node.get_logger().warning(line, throttle_duration_sec=10)
        return recorded

    def _on_request(self, _: TriggerService.Request, response: TriggerService.Response) -> TriggerService.Response:
        if not self._clock.now:
            response.message = "time is simulated, and no /clock has come"
        else:
            response.success = self._fire(Event(self._clock.now, Trigger.SERVICE, "the trigger service was called"))
            response.message = "recording" if response.success else _LIMITED
        return response


def _run(node: Node) -> None:
    (settings, config), log = configure_recorder(node), node.get_logger()
    store = ClipStore(Path(settings.folder).expanduser().absolute(), settings.quota * MEGABYTE)
    with store.claimed():
        for leftover in store.unfinished():
            log.warning(f"{leftover} was never finished, and lies outside the quota. Move it or remove it")
        warm_up(log.info)
        with ClipWriter(store, log.info, log.error) as writer:
            recorder = RecorderNode(node, settings, config, ClipBuilder(settings, writer))
            on_signal(recorder.stop)
            log.info(f"clips go to {store.folder}")
            recorder.run()


def main() -> int:
    """Run the node, and return its exit status."""
    return run_node("recorder_node", NODE, _run)
