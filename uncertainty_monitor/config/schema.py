"""Every parameter, once: its type, unit, range, default and meaning."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from uncertainty_monitor.config.limits import MAX_FIGURE, MAX_SOURCES
from uncertainty_monitor.detections import USUAL_NAMES, Label
from uncertainty_monitor.errors import InputError


def _known_class(name: str) -> str:
    if name.lower() not in USUAL_NAMES:
        raise ValueError(f"{name!r} is not a class. Use one of {', '.join(label.name.lower() for label in Label)}")
    return name.lower()


def listed(value: object) -> object:
    """ROS cannot carry `[]`, so it arrives unset, or people write `[""]`."""
    items = [value] if isinstance(value, str) or value is None else value
    return [item for item in items if item not in ("", None)] if isinstance(items, list | tuple) else items


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")  # noqa: TRY004 (pydantic reports only ValueError)
    return value


def _as_typed(text: str) -> str:
    """Names that look the same must be the same, though macOS splits off accents and web pages have other spaces."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _plainly_quoted(name: str) -> str:
    if any(unicodedata.category(character) in ("Pi", "Pf") for character in name):
        raise ValueError(f"{name} has typographic quotes, which YAML takes as part of the name. Remove them")
    return name


def _of_usable_size(value: float) -> float:
    if value and not 1 / MAX_FIGURE <= abs(value) <= MAX_FIGURE:
        raise ValueError(f"{value} is too extreme. Use a size from {1 / MAX_FIGURE:g} to {MAX_FIGURE:g}")
    return value


Text = Annotated[str, AfterValidator(_as_typed)]
RosName = Annotated[str, AfterValidator(_plainly_quoted)]
ClassName = Annotated[str, AfterValidator(_known_class)]
Number = Annotated[float, BeforeValidator(_not_a_switch), AfterValidator(_of_usable_size)]
Share = Annotated[Number, Field(ge=0, le=1)]


def setting(default: object, meaning: str) -> Any:
    """A parameter that has no unit."""
    return Field(default, description=meaning)


def number(default: float, unit: str, meaning: str, **bounds: Any) -> Any:
    """A numeric parameter."""
    return Field(default, description=meaning, json_schema_extra={"unit": unit}, **bounds)


class Group(BaseModel):
    """Parameters under one prefix."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class SourceSettings(Group):
    """One perception module."""

    topic: RosName = Field(min_length=1, description="Its detections. The type is found from the graph or the bag.")
    camera_info: RosName = setting("", "For boxes in an image: its CameraInfo topic.")
    classes: Annotated[tuple[ClassName, ...], BeforeValidator(listed)] = setting(
        (), "The classes that it looks for. Its silence about others says nothing. Unset means all."
    )
    class_map: dict[Text, ClassName] = setting(
        {}, "Its own class names or numbers, each with the class that it means. Usual names need none."
    )
    path_region: tuple[Share, Share, Share, Share] = setting(
        (0.3, 0.55, 0.7, 1.0),
        "For a camera alone with no transform, or if changed: the path in its image, as left, top, right "
        "and bottom shares of the size.",
    )
    sensor: Text = setting("", "Sources that name the same sensor do not count as independent.")
    range: Number = number(0.0, "m", "How far it sees, which bounds the clear distance. 0 takes it on trust.", ge=0)
    field_of_view: Number = number(
        0.0, "degrees", "Its view, about its frame's x axis. 0 takes it on trust.", ge=0, le=360
    )
    heartbeat: RosName = setting("", "For a detector that publishes no empty frames: any topic that it sends as often.")
    reliable: bool = Field(default=False, description="Subscribe reliably. Best effort connects to every publisher.")
    independent: bool = Field(
        default=False, description="Its node reads the monitor's objects, but does not make its detections from them."
    )
    timeout: Number = number(
        0.0, "s", "Silence that makes it unhealthy. 0 means 2.5 periods, and 0.25 s at least.", ge=0
    )
    stop_timeout: Number = number(
        0.0, "s", "Silence that stops the vehicle if no source is healthy. 0 means 5 periods, and 0.5 s at least.", ge=0
    )
    max_lag: Number = number(1.0, "s", "The age of its data on arrival that makes it unhealthy.", gt=0)
    frozen_after: Number = number(0.4, "s", "How long it may repeat itself exactly while the scene moves.", gt=0)
    failure_threshold: Number = number(0.8, "", "Its own predicted failure from which it is distrusted.", gt=0, lt=1)

    @model_validator(mode="after")
    def _has_a_region(self) -> SourceSettings:
        left, top, right, bottom = self.path_region
        if left >= right or top >= bottom:
            raise ValueError("path_region is empty. Give left, top, right and bottom, as shares of the image's size")
        return self

    @property
    def labels(self) -> frozenset[Label]:
        """The classes that it looks for."""
        return frozenset(USUAL_NAMES[name] for name in self.classes) or frozenset(Label)


class Ego(Group):
    """The vehicle's own motion."""

    topic: RosName = setting(
        "", "Odometry, TwistStamped, TwistWithCovarianceStamped or VelocityReport. Unset assumes max_speed."
    )
    timeout: Number = number(0.5, "s", "Silence, here or of a moving transform, that brings DEFENSIVE.", gt=0)


class Trajectory(Group):
    """The planner's path."""

    topic: RosName = setting("", "A nav_msgs/Path or an Autoware Trajectory. Unset takes the arc that is being driven.")
    timeout: Number = number(2.0, "s", "The age from which a plan is stale, and the arc is taken instead.", gt=0)


class Vehicle(Group):
    """The vehicle, and the path that it needs clear."""

    frame: RosName = Field(
        default="base_link", min_length=1, description="Its frame: x forward, y left, z up from the ground."
    )
    width: Number = number(1.9, "m", "Its width.", gt=0)
    front: Number = number(3.5, "m", "From the frame's origin to the front bumper.", ge=0)
    rear: Number = number(1.0, "m", "From the frame's origin to the rear bumper.", ge=0)
    max_speed: Number = number(14.0, "m/s", "Its top speed, which is assumed while its speed is unknown.", gt=0)
    deceleration: Number = number(2.5, "m/s²", "The braking that is counted on, and commanded.", gt=0)
    reaction_time: Number = number(1.0, "s", "From a decision until the brakes act.", ge=0)
    comfortable_deceleration: Number = number(1.0, "m/s²", "A stop that needs more is an emergency.", gt=0)
    margin: Number = number(0.5, "m", "Added to each side of the path, and kept to an object when stopping.", ge=0)
    min_path: Number = number(5.0, "m", "The least length of the path, beyond the bumper.", gt=0)


class Arbitration(Group):
    """How the sources' objects are combined into one output."""

    method: Literal["fuse", "select"] = setting(
        "fuse", "fuse: each object from its least uncertain source. select: the trusted source's message."
    )
    lead: str = setting("", "The source whose type and frame the objects take. Unset picks a 3D one.")
    trust_margin: Number = number(0.1, "", "The lead in trust that a source needs to take over.", ge=0, le=1)
    trust_dwell: Number = number(0.5, "s", "How long it must keep that lead.", ge=0)


class PolicySettings(Group):
    """When to slow down, when to stop, and when to recover."""

    defensive_threshold: Number = number(
        0.55, "", "Risk, of doubtful objects together, that ends the clear distance.", gt=0, le=1
    )
    nominal_threshold: Number = number(0.45, "", "Risk below which DEFENSIVE may end.", gt=0, le=1)
    object_hazards: bool = Field(
        default=True,
        description="Slow down for an object that is lost, withheld, doubtful or seen only by a camera. "
        "Turn off to act on faults of the inputs and on their coverage alone.",
    )
    object_threshold: Number = number(
        0.4, "", "The probability of an error about one object that does so. Even odds are 0.5.", gt=0, le=0.5
    )
    fringe: Number = number(
        1.5, "m", "How far beside the path anything but a vehicle still counts, less and less.", gt=0
    )
    scene_threshold: Number = number(0.5, "", "Uncertainty about the whole scene that brings DEFENSIVE.", gt=0, le=1)
    scene_clear_threshold: Number = number(
        0.35, "", "Uncertainty about the whole scene below which it ends.", gt=0, le=1
    )
    stop_dwell: Number = number(2.0, "s", "How long the scene may be uncertain or gone before SAFE_STOP.", ge=0)
    recovery_dwell: Number = number(1.0, "s", "Time free of causes before each step back towards NOMINAL.", ge=0)
    hold_time: Number = number(5.0, "s", "How long it waits at rest before it may creep past a lost object.", ge=0)
    latch: bool = Field(
        default=True, description="Hold SAFE_STOP until reset is called. Turn off for unattended robots."
    )
    defensive_speed: Number = number(0.0, "m/s", "A fixed cap for all of DEFENSIVE. 0 uses defensive_share.", ge=0)
    defensive_share: Number = number(
        0.6, "", "The cap while an input is lost, as a share of the speed before.", gt=0, le=1
    )
    creep_speed: Number = number(1.5, "m/s", "The least cap, and the speed where the path is not in sight.", gt=0)
    limit_fall_rate: Number = number(3.0, "m/s²", "How fast the limit falls to the cap.", gt=0)
    limit_rise_rate: Number = number(1.5, "m/s²", "How fast the limit recovers.", gt=0)

    @model_validator(mode="after")
    def _has_hysteresis(self) -> PolicySettings:
        for lower, upper in (
            ("nominal_threshold", "defensive_threshold"),
            ("scene_clear_threshold", "scene_threshold"),
        ):
            if getattr(self, lower) >= getattr(self, upper):
                raise ValueError(f"{lower} must be below {upper}, or the mode would chatter")
        return self


class DriverSettings(Group):
    """The driver, for assisted driving. In DEFENSIVE they are asked to take over."""

    topic: RosName = setting("", "A driver monitor's DriverState. Unset means that there is no driver.")
    take_over_time: Number = number(4.0, "s", "How long they may be inattentive in DEFENSIVE before SAFE_STOP.", gt=0)
    attention: Number = number(0.6, "", "The filtered attention from which they are attentive.", gt=0.4, le=1)
    memory: Number = number(0.5, "s", "The filter's time constant.", gt=0)
    timeout: Number = number(0.5, "s", "Silence that counts as inattention.", gt=0)


class Autoware(Group):
    """The output autoware."""

    messages: Literal["auto", "autoware_internal_planning_msgs", "tier4_planning_msgs"] = setting(
        "auto", "The package of Autoware's VelocityLimit. auto takes that of the selector."
    )
    limit_step: Number = number(
        0.5, "m/s", "The limit is rounded down to a multiple of this, and below it to a tenth.", ge=0.01
    )


class Nav2(Group):
    """The output nav2."""

    stamped: bool = Field(default=False, description="Start with TwistStamped, until twist_mux shows its own type.")


class Twist(Group):
    """The output twist. It brakes at vehicle.deceleration."""

    stamped: bool = Field(default=False, description="Start with TwistStamped, until each side shows its own type.")
    timeout: Number = number(0.5, "s", "Silence of the commands after which zero is sent.", gt=0)
    angular_deceleration: Number = number(3.0, "rad/s²", "How fast a turn on the spot is braked in a stop.", gt=0)


class Config(Group):
    """All parameters. The node and the commands read the same ones."""

    sources: dict[str, SourceSettings] = Field(min_length=1, max_length=MAX_SOURCES)
    model: str = setting("", "The file that `calibrate` wrote. A relative path starts at this file's folder.")
    outputs: Annotated[tuple[Literal["autoware", "nav2", "twist"], ...], BeforeValidator(listed)] = setting(
        (), "What to command: autoware, nav2 or twist. Unset publishes only the status."
    )
    shadow: bool = Field(default=False, description="Decide and report, but command nothing.")
    ego: Ego = Ego()
    trajectory: Trajectory = Trajectory()
    vehicle: Vehicle = Vehicle()
    arbitration: Arbitration = Arbitration()
    policy: PolicySettings = PolicySettings()
    driver: DriverSettings = DriverSettings()
    autoware: Autoware = Autoware()
    nav2: Nav2 = Nav2()
    twist: Twist = Twist()

    @model_validator(mode="after")
    def _fits_together(self) -> Config:
        if self.arbitration.lead not in ("", *self.sources):
            raise ValueError(f"arbitration.lead is {self.arbitration.lead!r}. Use one of {', '.join(self.sources)}")
        topics = [source.topic for source in self.sources.values()]
        if shared := next((topic for topic in topics if topics.count(topic) > 1), None):
            raise ValueError(f"two sources read {shared}, and would only confirm each other. Remove one")
        return self


def _homes() -> dict[str, str]:
    groups = {name: type(field.default) for name, field in Config.model_fields.items()} | {"a source": SourceSettings}
    members = {name: group.model_fields for name, group in groups.items() if issubclass(group, Group)}
    return {leaf: " or ".join(name for name in members if leaf in members[name]) for leaf in chain(*members.values())}


#: For the last part of each grouped parameter's name, the groups that have it.
HOMES = _homes()
_Root = TypeVar("_Root", bound=Group)


def parse(parameters: Mapping[str, object], folder: Path = Path()) -> Config:
    """The monitor's parameters, from a file in `folder`."""
    if isinstance(model := parameters.get("model"), str) and model:
        parameters = {**parameters, "model": str(folder / model)}
    return validate(Config, parameters)


def validate(root: type[_Root], parameters: Mapping[str, object]) -> _Root:
    """Validate parameters with dotted names, as ROS gives them. Those outside the root's groups may be other nodes'."""
    tree: dict[str, Any] = {}
    for name, value in sorted(parameters.items()):
        # A class's own name may hold dots, as nuScenes' "vehicle.car" does.
        *groups, leaf = name.split(".", 3 if ".class_map." in name else -1)
        if value is None or not is_ours(root, name):
            continue
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
            if not isinstance(branch, dict):
                raise InputError(f"{name}: {group} is given both as a value and as a group. Remove one")
        branch[leaf] = value
    try:
        return root.model_validate(tree)
    except ValidationError as error:
        # A misspelt name also shows as a missing one, and is the more useful to report.
        raise InputError(_explain(root, min(error.errors(), key=lambda e: e["type"] != "extra_forbidden"))) from None


def is_ours(root: type[Group], name: str) -> bool:
    """A near miss of one of our groups is a slip, and ignoring it would leave defaults in force unnoticed."""
    return bool(get_close_matches(name.partition(".")[0].strip().lower(), root.model_fields, cutoff=0.8))


def _explain(root: type[Group], error: Mapping[str, Any]) -> str:
    place = [str(part) for part in error["loc"]]
    name = ".".join(place)
    if error["type"] == "extra_forbidden":
        (nearest,) = get_close_matches(place[-1].lower(), _group_at(root, place[:-1]).model_fields, n=1, cutoff=0)
        shown = name if name.isprintable() else ascii(name)
        return f"unknown parameter {shown}. Did you mean {'.'.join([*place[:-1], nearest])}?"
    if error["type"] == "missing":
        return "no sources are configured. Set sources.NAME.topic" if name == "sources" else f"{name} is not set"
    if error["type"] == "too_long" and name == "sources":
        return f"there are {len(error['input'])} sources, and the monitor takes {MAX_SOURCES} at most"
    if error["type"] == "value_error":
        return ": ".join(filter(None, (name, str(error["ctx"]["error"]))))
    if error["type"] in ("model_type", "dict_type"):
        return f"{name} is {error['input']!r}, but it is a group: put its parameters under it"
    shown = "" if isinstance(error["input"], dict) else f" is {error['input']!r}"
    return f"{name}{shown}: {error['msg'][0].lower()}{error['msg'][1:]}"


def _group_at(group: Any, place: list[str]) -> Any:
    for part in place:
        group = get_args(group)[1] if get_args(group) else group.model_fields[part].annotation
    return group
