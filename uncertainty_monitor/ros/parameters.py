"""A node's ROS parameters: validated once, shown with their defaults, and fixed but for the policy."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from uncertainty_monitor.clips.settings import RecorderSettings
from uncertainty_monitor.config.params import check, given_to, unit_of
from uncertainty_monitor.config.schema import HOMES, Config, Group, PolicySettings, is_ours, parse, validate
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.node_settings import NodeSettings

_LIVE = "policy."
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class _Tunable(Group):
    policy: PolicySettings


def configure(node: Node) -> Config:
    """Read the parameters that the monitor was started with, and declare the values in force."""
    given = _given(node)
    if not all(is_ours(Config, name) for name in given):  # Only the files tell whether these are for every node.
        for path in _parameter_files():
            check(path, node.get_fully_qualified_name())
    for name in given:
        home = HOMES.get(name.rpartition(".")[2])
        if home and not is_ours(Config, name):
            node.get_logger().warning(f"{name} is left to other nodes. If it is for the monitor, put it under {home}")
    if not any(name.partition(".")[0] == "sources" for name in given):
        raise _unconfigured(node, "no sources are", "sources.NAME.topic")
    config = parse(given, _folder_of(str(given.get("model"))))
    _declare(node, config)
    return config


def configure_estimator(node: Node) -> NodeSettings:
    """The same for the estimator. A model that is not beside a parameter file may be a name on the hub."""
    settings = validate(NodeSettings, _given(node))
    if not settings.model:
        raise _unconfigured(node, "no model is", "model")
    files = {name: _beside(getattr(settings, name)) for name in ("failure", "student", "metaseg")}
    settings = settings.model_copy(update={"model": tuple(map(_beside, settings.model)), **files})
    _declare(node, settings)
    node.set_parameters_atomically = lambda changes: _refusal(_fixed(", ".join(change.name for change in changes)))
    return settings


def configure_recorder(node: Node) -> tuple[RecorderSettings, Config]:
    """The recorder's own parameters, with the monitor's name in full, and the monitor's, from the same files."""
    given = _given(node)
    settings = validate(RecorderSettings, given)
    monitor = settings.monitor
    if not monitor.startswith("/"):
        monitor = f"{node.get_namespace().rstrip('/')}/{monitor}"
    for path in _parameter_files():
        given |= given_to(path, monitor)
    if not any(name.partition(".")[0] == "sources" for name in given):
        raise InputError(f"no sources are configured for {monitor}. Pass the monitor's parameter file, or set monitor")
    if given.get("use_sim_time") is True:  # On another clock than the monitor's, a clip would not replay.
        node.set_parameters([Parameter("use_sim_time", value=True)])
    settings = settings.model_copy(update={"monitor": monitor})
    _declare(node, settings)
    return settings, parse(given, _folder_of(str(given.get("model"))))


def allow_retuning(node: Node, retune: Callable[[PolicySettings], None]) -> None:
    """Pass on each sound change to `policy.*`, and refuse all others with the reason.

    Both of the services that set parameters call `set_parameters_atomically`. A callback would come only after rclpy's
    own checks, which refuse 1 for a float and know nothing of the reasons, so this goes ahead of that method.
    """
    store = node.set_parameters_atomically

    def change(changes: Sequence[Parameter]) -> SetParametersResult:
        try:
            policy = _policy_after(node, changes)
        except InputError as error:
            node.get_logger().warning(f"refused: {error}")
            return _refusal(str(error))
        values = {each.name: getattr(policy, each.name.removeprefix(_LIVE)) for each in changes}
        result = store([Parameter(name, value=value) for name, value in values.items()])
        if result.successful and values:
            retune(policy)
            node.get_logger().info(", ".join(f"{name} is now {value}" for name, value in values.items()))
        return result

    node.set_parameters_atomically = change


def _policy_after(node: Node, changes: Sequence[Parameter]) -> PolicySettings:
    values = {_LIVE + name: node.get_parameter(_LIVE + name).value for name in PolicySettings.model_fields}
    for change in changes:
        if not change.name.startswith(_LIVE):
            reason = _fixed(change.name) if node.has_parameter(change.name) else f"unknown parameter {change.name}"
            raise InputError(f"{reason}. Only policy.* can be set live")
        if change.value is None:
            raise InputError(f"{change.name} cannot be unset. Give it a value")
        values[change.name] = change.value
    return validate(_Tunable, values).policy


def _fixed(name: str) -> str:
    return f"{name} is fixed while the node runs. Change the file and restart it"


def _refusal(reason: str) -> SetParametersResult:
    return SetParametersResult(successful=False, reason=reason)


def _given(node: Node) -> dict[str, object]:
    # Source names are the user's, so they cannot be declared ahead, and rclpy has no public list of the undeclared.
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}  # noqa: SLF001


def _unconfigured(node: Node, lack: str, parameter: str) -> InputError:
    name = node.get_fully_qualified_name()
    return InputError(
        f"{lack} configured for {name}. Pass a parameter file whose top key is {name} or /**, and set {parameter} in it"
    )


def _declare(node: Node, config: BaseModel) -> None:
    declarations = [(name, value, _describe(name, value, field)) for name, value, field in _flatten("", config)]
    node.declare_parameters("", declarations, ignore_override=True)


def _describe(name: str, value: object, field: FieldInfo) -> ParameterDescriptor:
    meaning, unit = field.description or "", unit_of(field)
    bounds = {key: getattr(rule, key) for rule in field.metadata for key in _BOUNDS if hasattr(rule, key)}
    descriptor = ParameterDescriptor(
        description=f"{meaning} [{unit}]" if unit else meaning,
        additional_constraints=" and ".join(f"{_BOUNDS[key]} {bound:g}" for key, bound in bounds.items()),
        read_only=not name.startswith(_LIVE),
        dynamic_typing=value is None,
    )
    if bounds and isinstance(value, float):
        # ROS's ranges are closed, so the words above say whether an end is allowed.
        low = bounds.get("gt", bounds.get("ge", -sys.float_info.max))
        high = bounds.get("lt", bounds.get("le", sys.float_info.max))
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
    return descriptor


def _parameter_files() -> list[Path]:
    return [Path(path) for flag, path in pairwise(sys.argv) if flag == "--params-file"]


def _beside(name: str) -> str:
    """The path of what has this name beside a parameter file, or else the name."""
    return str(path) if name and (path := _folder_of(name) / name).exists() else name


def _folder_of(model: str) -> Path:
    """ROS does not tell which file a parameter came from, so this is the last one that has the model beside it."""
    folders = [path.parent for path in _parameter_files()]
    return next(
        (folder for folder in reversed(folders) if (folder / model).exists()), folders[-1] if folders else Path()
    )


def _flatten(prefix: str, group: BaseModel) -> Iterator[tuple[str, object, FieldInfo]]:
    """Each parameter's dotted name, value and definition."""
    for key, field in type(group).model_fields.items():
        held = getattr(group, key)
        entries = {f"{key}.{inner}": item for inner, item in held.items()} if isinstance(held, dict) else {key: held}
        for name, value in entries.items():
            if isinstance(value, BaseModel):
                yield from _flatten(f"{prefix}{name}.", value)
            else:  # ROS has no type for an empty list.
                yield prefix + name, (list(value) or [""]) if isinstance(value, tuple) else value, field
