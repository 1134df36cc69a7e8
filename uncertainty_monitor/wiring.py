"""Which topic is which input, how each is read, and how the objects are written."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.wire import Kind, Layout, ObjectReader, ObjectWriter, kind_of

TF, TF_STATIC = "/tf", "/tf_static"
_WANTED = {
    Kind.OBJECTS: "a type of detections that the monitor reads",
    Kind.MOTION: "Odometry, TwistStamped, TwistWithCovarianceStamped or VelocityReport",
    Kind.PLAN: "a nav_msgs/Path or an Autoware Trajectory",
    Kind.TRANSFORMS: "TFMessage",
    Kind.CAMERA: "CameraInfo",
    Kind.DRIVER: "DriverState",
}


class Topic(NamedTuple):
    """An input. A `kind` of None takes any type, as a heartbeat does."""

    name: str
    kind: Kind | None
    required: bool = True
    reliable: bool = False
    latched: bool = False
    #: Whether it is taken on trust not to come from the monitor's own objects.
    independent: bool = False


class Wiring:
    """Outlives a run, since a bag that loops does not connect again. Sources are numbered in order of name."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sources = sorted(config.sources.items())
        self.layouts: list[Layout | None] = [None] * len(self._sources)
        self.readers: list[ObjectReader | None] = [None] * len(self._sources)
        self._writers: dict[int, ObjectWriter] = {}
        #: The type of the objects, once it is settled. Subscribers cannot follow a change.
        self.output: Layout | None = None
        topics = [Topic(TF, Kind.TRANSFORMS, required=False)]
        topics += [Topic(TF_STATIC, Kind.TRANSFORMS, required=False, reliable=True, latched=True)]
        topics += [Topic(config.ego.topic, Kind.MOTION), Topic(config.driver.topic, Kind.DRIVER)]
        topics += [Topic(config.trajectory.topic, Kind.PLAN)]
        for _, source in self._sources:
            topics += [Topic(source.heartbeat, None), Topic(source.camera_info, Kind.CAMERA)]
        for _, source in self._sources:
            required, independent = not source.heartbeat, source.independent
            topics += [Topic(source.topic, Kind.OBJECTS, required, source.reliable, independent=independent)]
        #: A heartbeat may be a topic that is read anyway, and two sources may share a camera.
        self.topics: dict[str, Topic] = {}
        for topic in topics:
            known = self.topics.get(topic.name)
            if known and topic.kind and known.kind not in (None, topic.kind):
                raise InputError(f"{topic.name} is configured as two different inputs. Check the topics' names")
            if topic.name and (topic.kind or not known):
                self.topics[topic.name] = topic

    def check(self, topic: str, layout: Layout) -> None:
        """Refuse a type that does not suit the topic."""
        kind = self.topics[topic].kind
        if kind and kind_of(layout.name) is not kind:
            raise InputError(f"{topic} has type {layout.name}, which is not {_WANTED[kind]}")

    def add_reader(self, index: int, layout: Layout) -> ObjectReader:
        """Make the reader for a source."""
        name, source = self._sources[index]
        reader, before = ObjectReader(layout, source.class_map), self.readers[index]
        selects = self._config.arbitration.method == "select" and not source.camera_info
        if before and self.output and before.layout != layout and (selects or not _fits(layout, before.layout)):
            raise InputError(f"it began as {before.layout.name}. Restart the monitor to change that")
        if selects:
            for (other, settings), theirs in zip(self._sources, self.layouts, strict=True):
                if theirs and other != name and not settings.camera_info and theirs.name != layout.name:
                    raise InputError(
                        f"arbitration.method select needs sources of one type, but {name} is {layout.name} "
                        f"and {other} is {theirs.name}. Use fuse"
                    )
        self.readers[index], self.layouts[index] = reader, layout
        self._writers.clear()
        return reader

    def output_for(self, layout: Layout, *, leads: bool) -> Layout:
        """The type for the objects, given that of the best source so far. The lead source's settles it."""
        if self.output and (self.output is layout or _fits(layout, self.output)):
            return self.output
        if leads:
            self.output = layout
        return layout

    def writer(self, lead: int, layout: Layout) -> ObjectWriter:
        """The writer of that type, in the lead source's vocabulary."""
        writer = self._writers.get(lead)
        if writer is None or writer.layout is not layout:
            writer = self._writers[lead] = ObjectWriter(layout, self.readers, lead=lead)
        return writer


@cache
def _fits(layout: Layout, output: Layout) -> bool:
    """Whether the output can hold such boxes. A type for images holds no 3D ones, nor the other way round."""
    in_image = ObjectReader(layout).in_image
    return in_image is None or ObjectReader(output).in_image in (None, in_image)
