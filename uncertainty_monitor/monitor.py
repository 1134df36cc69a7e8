"""The monitor, as the node and the commands see it. It has no clock, thread or I/O of its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from uncertainty_monitor import wire
from uncertainty_monitor.belief.belief import Belief
from uncertainty_monitor.belief.frames import TfBuffer
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.belief.records import BELIEF
from uncertainty_monitor.belief.scene import Scene
from uncertainty_monitor.belief.synchronizer import Frame
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.limits import MAX_TRACKS
from uncertainty_monitor.config.schema import Config, PolicySettings, parse
from uncertainty_monitor.detections import DETECTION, Detections
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.motion import Camera, Motion, Plan
from uncertainty_monitor.policy.braking import Compliance
from uncertainty_monitor.policy.clear_distance import misplaced
from uncertainty_monitor.policy.monitor_faults import MonitorFaults
from uncertainty_monitor.policy.policy import Policy
from uncertainty_monitor.policy.view import View, outline
from uncertainty_monitor.run import Outlet, Run
from uncertainty_monitor.wire import Kind, Layout, ObjectReader
from uncertainty_monitor.wiring import TF_STATIC, Topic, Wiring

__all__ = ["Handler", "Monitor", "Outlet", "Topic", "compile_now"]

#: Takes a serialized message and its arrival time.
Handler = Callable[[bytes, int], None]


class Monitor:
    """Feed it messages through the handlers that `connect` returns, and call `tick` when it is `due`.

    Times are integer nanoseconds on one clock, where 0 means that there is no clock yet. With `commanding`, the vehicle
    is sent the limit and is held to it. A recorded vehicle is not.
    """

    def __init__(self, config: Config, outlet: Outlet, model: Model | None = None, *, commanding: bool = False) -> None:
        if config.model and not model:
            raise ValueError("the parameters name a model, so pass what model.load gives for them")
        self._config, self._outlet, self._model, self._commanding = config, outlet, model, commanding
        self._wiring, self._frames = Wiring(config), TfBuffer()
        self._cameras: dict[str, Camera] = {}
        #: What is known from outside, and outlasts a run: by topic, and then by source.
        self._silences: dict[str, str] = {}
        self._transport_faults: dict[str, str] = {}
        self._out_of_service: set[str] = set()
        self._faults = MonitorFaults()
        self._now = 0
        self._new_policy: Callable[[Config], Policy] = Policy
        self._run = self._new_run()
        self.topics: list[Topic] = list(self._wiring.topics.values())

    @property
    def due(self) -> int:
        """When `tick` is next wanted. Any message may bring it forward."""
        return self._run.due

    @property
    def speed(self) -> float:
        """The vehicle's signed speed in m/s, or NaN if it is unknown."""
        return self._run.belief.speed(self._now)

    @property
    def yaw_rate(self) -> float:
        """The vehicle's latest, in rad/s."""
        return self._run.belief.ego.yaw_rate

    @property
    def scene(self) -> Scene:
        """The tracks of the current run, for those who learn from them."""
        return self._run.belief.scene

    @property
    def view(self) -> View | None:
        """The latest objects and path, for those who draw them."""
        objects, scene = self._run.policy.objects, self._run.belief.scene
        if not objects.length:
            return None
        reach = scene.state.scene[0]["bumper"] + objects.length
        return View(objects.beliefs, outline(scene.path, reach, objects.corridor.half_width), self._config.vehicle)

    def connect(self, topic: str, layout: Layout | None) -> Handler:
        """The handler for one of `topics`. Bad input never makes it raise. A mere heartbeat needs no layout."""
        kind, sources = self._wiring.topics[topic].kind, self._run.belief.sources
        takers: list[Handler] = []
        if kind and layout:
            self._wiring.check(topic, layout)
            if kind is Kind.OBJECTS:
                index = next(source.index for source in sources if source.settings.topic == topic)
                takers.append(partial(self._take_objects, index, self._wiring.add_reader(index, layout)))
                self._update_run()
            elif kind is Kind.DRIVER:
                takers.append(self._take_driver)
            elif kind is Kind.PLAN:
                takers.append(partial(self._take_plan, wire.plan_reader(layout)))
            elif kind is Kind.MOTION:
                takers.append(partial(self._take_motion, wire.motion_reader(layout)))
            else:
                takers.append(partial(self._take_camera if kind is Kind.CAMERA else self._take_transforms, topic))
        takers += [partial(self._take_heartbeat, each.index) for each in sources if each.settings.heartbeat == topic]
        return self._guarded(topic, takers)

    def _guarded(self, topic: str, takers: list[Handler]) -> Handler:
        def handle(data: bytes, now: int) -> None:
            if now < self._now:
                self._start_over(now)
            self._now = now
            try:
                for take in takers:
                    take(data, now)
            except MalformedMessageError as error:
                self._faults.malformed_input(topic, error, now)
            except OSError:
                raise
            except Exception as error:  # noqa: BLE001 (the monitor outlives its own faults, and reports them)
                self._faults.raised(error, now)

        return handle

    def tick(self, now: int) -> None:
        """Let time pass. A time that went back starts a new run."""
        if now < self._now:
            self._start_over(now)
        self._now = now
        self._faults.tick(now)
        if now:
            self._run.tick(now)
        else:
            self._run.decide(now, announce=True, diagnose=True)

    def explain_silence(self, topic: str, reason: str) -> None:
        """Say why a topic is silent, in words that follow its name, such as "has no publisher"."""
        if self._silences.get(topic) != reason:
            self._silences[topic] = reason
            self._update_run()

    def report_transport_fault(self, topic: str, reason: str) -> None:
        """Say why a source's messages cannot be trusted, in words that follow its topic. Empty clears the fault."""
        if self._transport_faults.get(topic, "") != reason:
            self._transport_faults[topic] = reason
            self._update_run()

    def report_undelivered(self, why: str) -> None:
        """Say which outputs do not arrive, and why. Empty means that all do."""
        if why != self._faults.undelivered:
            self._faults.set_undelivered(why)
            self._update_run()

    def settle_output(self, layout: Layout) -> None:
        """While the lead source has not connected, have the objects go out in a subscriber's type."""
        lead, wiring = self._run.belief.arbiter.suppliers[0], self._wiring
        if not (wiring.output or wiring.layouts[lead.index]) and self._config.arbitration.method == "fuse":
            wiring.output = layout

    def set_in_service(self, name: str, now: int, *, in_service: bool) -> tuple[bool, str]:
        """Take a source out of service, or put it back. Returns whether there is such a source, and what was done."""
        if name not in self._config.sources:
            return False, f"there is no source {name!r}. Use one of {', '.join(self._config.sources)}"
        (self._out_of_service.discard if in_service else self._out_of_service.add)(name)
        self._update_run()
        self.tick(now)
        return True, f"{name} is {'in' if in_service else 'out of'} service"

    def clock_stopped(self, seconds: float) -> None:
        """Keep up the heartbeat while simulated time stands still. That latches nothing."""
        if self._now:
            for source in self._run.belief.sources:
                source.admission.reset_count()
            self._run.repeat(seconds)
        else:
            self.tick(0)

    def clock_stepped(self, seconds: float) -> None:
        """The system's clock was set, so stamps will jump by this much while the monitor's time does not."""
        self._run.belief.clocks.step(round(seconds * SECOND))

    def stalled(self, seconds: float) -> None:
        """The process did not run for this long. Hand over the queued input next, and then tick."""
        self._faults.stalled(seconds, self._run.belief.allow_for_stall(round(seconds * SECOND), self._now))

    def reset(self, now: int) -> tuple[bool, str]:
        """Release a latched stop. Returns whether the vehicle is free to move, and why or why not."""
        if not now or now != self._now:
            self.tick(now)
        answer = self._run.policy.reset()
        if answer[0]:
            self._run.decide(now)
        return answer

    def retune(self, policy: PolicySettings) -> None:
        """Go on with another policy, in this run and later ones. That releases no latch."""
        self._config = self._config.model_copy(update={"policy": policy})
        self._run.policy.retune(policy)

    def decide_with(self, new_policy: Callable[[Config], Policy]) -> None:
        """Before the first input, choose what makes each run's policy. That is how tuning records its evidence."""
        self._new_policy = new_policy
        self._run = self._new_run()

    def shut_down(self) -> None:
        """Publish the last status, which is a stop."""
        self._faults.shut_down()
        self._run.decide(self._now, announce=True, diagnose=True)

    def _new_run(self) -> Run:
        belief, policy = Belief(self._config, self._frames, self._model), self._new_policy(self._config)
        run = Run(self._config, belief, policy, self._faults, self._wiring, self._outlet)
        run.compliance = Compliance(self._config.vehicle) if self._commanding else None
        return run

    def _start_over(self, now: int) -> None:
        self._frames.forget_motion()
        self._run = self._new_run()
        self._faults.clock_went_back(now)
        self._update_run()

    def _update_run(self) -> None:
        """Pass on to the current run what was reported from outside."""
        run = self._run
        run.faults.ego_silence = self._silences.get(self._config.ego.topic, run.faults.ego_silence)
        for source, reader in zip(run.belief.sources, self._wiring.readers, strict=True):
            if reader and source.in_image is None:
                source.in_image = reader.in_image
            if why := self._silences.get(source.settings.topic):
                source.delivery.explain_silence(why)
            source.camera = self._cameras.get(source.settings.camera_info)
            source.delivery.transport_fault = self._transport_faults.get(source.settings.topic, "")
            source.delivery.set_in_service(in_service=source.name not in self._out_of_service)
        run.belief.reassign()

    def _take_objects(self, index: int, reader: ObjectReader, data: bytes, now: int) -> None:
        run = self._run
        source = run.belief.sources[index]
        if not now or source.name in self._out_of_service:
            return
        try:
            source.admission.count(now)
            detections = reader.read(data)
            source.admission.check(detections)
            if run.belief.scene.tracks > MAX_TRACKS:
                run.belief.scene.check_track_limit(source, now)
        except MalformedMessageError as error:
            run.reject(source, str(error), now)
        else:
            run.take(source, detections, now)

    def _take_heartbeat(self, index: int, _: bytes, now: int) -> None:
        if now:
            self._run.belief.take_heartbeat(self._run.belief.sources[index], now)
            self._run.release(now)

    def _take_motion(self, read: Callable[[bytes], Motion], data: bytes, now: int) -> None:
        run = self._run
        run.faults.ego_silence = "sends malformed or impossible figures"
        if now and not run.belief.ego.add(read(data), now):
            raise MalformedMessageError(run.faults.ego_silence)
        run.faults.ego_silence = "has stopped, or is late"

    def _take_plan(self, read: Callable[[bytes], Plan], data: bytes, now: int) -> None:
        if now:
            self._run.belief.take_plan(read(data), now)

    def _take_driver(self, data: bytes, now: int) -> None:
        if now and self._run.policy.driver:
            self._run.policy.driver.take(wire.read_driver(data), now)

    def _take_transforms(self, topic: str, data: bytes, now: int) -> None:
        self._frames.add_all(wire.read_transforms(data), now, static=topic == TF_STATIC)

    def _take_camera(self, topic: str, data: bytes, _: int) -> None:
        camera = wire.read_camera(data)
        if camera is not self._cameras.get(topic):
            known, self._cameras[topic] = self._cameras.get(topic), camera
            if camera != known:
                self._update_run()


def compile_now() -> None:
    """Compile every loop, or load it from the cache, so that the first frame is as quick as the rest."""
    wire.compile_now()
    config = parse({"sources.any.topic": "/any"})
    belief = Belief(config, TfBuffer())
    (source,) = belief.sources
    detections = Detections(SECOND, "", False, np.zeros(1, DETECTION), 0, 0, b"")  # noqa: FBT003
    belief.take(source, detections, SECOND)
    belief.fuse(Frame(SECOND, source, detections), source, SECOND)
    belief.scene.check_track_limit(source, SECOND)
    policy = Policy(config)
    policy.assess(belief.review(None, SECOND), 0.0, 0.0, 0.0, SECOND)
    misplaced(np.zeros(1, BELIEF)[0], policy.objects.corridor)
