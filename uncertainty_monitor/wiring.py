"""Which topic is which input, how each is read, and how the objects are written."""

from __future__ import annotations

from typing import NamedTuple

from uncertainty_monitor.config import Config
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


class Wiring:
    """Outlives a run, since a bag that loops does not connect again. Sources are numbered in order of name."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sources = sorted(config.sources.items())
        self.layouts: list[Layout | None] = [None] * len(self._sources)
        self.readers: list[ObjectReader | None] = [None] * len(self._sources)
        self._writers: dict[int, ObjectWriter] = {}
        topics = [Topic(TF, Kind.TRANSFORMS, required=False)]
        topics += [Topic(TF_STATIC, Kind.TRANSFORMS, required=False, reliable=True, latched=True)]
        topics += [Topic(config.ego.topic, Kind.MOTION), Topic(config.driver.topic, Kind.DRIVER)]
        topics += [Topic(config.trajectory.topic, Kind.PLAN)]
        for _, source in self._sources:
            topics += [Topic(source.heartbeat, None), Topic(source.camera_info, Kind.CAMERA)]
        for _, source in self._sources:
            topics += [Topic(source.topic, Kind.OBJECTS, required=not source.heartbeat, reliable=source.reliable)]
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
        if self._config.arbitration.method == "select" and not source.camera_info:
            for (other, settings), theirs in zip(self._sources, self.layouts, strict=True):
                if theirs and other != name and not settings.camera_info and theirs.name != layout.name:
                    raise InputError(
                        f"arbitration.method select needs sources of one type, but {name} is {layout.name} "
                        f"and {other} is {theirs.name}. Use fuse"
                    )
        reader = self.readers[index] = ObjectReader(layout, source.class_map)
        self.layouts[index] = layout
        self._writers.clear()
        return reader

    def writer(self, lead: int, layout: Layout) -> ObjectWriter:
        """The writer of the lead source's type."""
        if lead not in self._writers:
            self._writers[lead] = ObjectWriter(layout, self.readers, lead=lead)
        return self._writers[lead]
