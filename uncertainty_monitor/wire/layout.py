"""Message definitions: from a bag, from an installed package, or from those that come with the monitor."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, TypeAlias

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from uncertainty_monitor.errors import InputError

#: rosbags' parse trees: each type's constants and fields, by the type's name.
Definitions: TypeAlias = dict[str, Any]

_FOLDER = Path(__file__).with_name("layouts")
#: What makes one of Autoware's bundled definitions that of Autoware.Auto.
_TO_AUTO = {
    "Pose[] path": "Pose[<=100] path",
    "PredictedPath[] ": "PredictedPath[<=100] ",
    "TrajectoryPoint[] ": "TrajectoryPoint[<=10000] ",
    "uint8 orientation_availability\nbool is_stationary": "bool is_stationary",
    " pose_with_covariance\ngeometry_msgs/": " pose_with_covariance\nuint8 orientation_availability\ngeometry_msgs/",
    "autoware_": "autoware_auto_",
}


@dataclass(frozen=True)
class Layout:
    """A message type with all its nested definitions. Two are equal when their fields are."""

    name: str
    #: RIHS01, as ROS computes it.
    type_hash: str
    #: The concatenated ros2msg definition, as a bag stores it.
    text: str = field(compare=False, repr=False)
    definitions: Definitions = field(compare=False, repr=False)


@cache
def bundled() -> dict[str, str]:
    """The .msg text of each type that comes with the monitor, by names such as "vision_msgs/msg/Detection3D"."""
    texts = {f"{path.parent.name}/msg/{path.stem}": path.read_text("utf-8") for path in sorted(_FOLDER.glob("*/*.msg"))}
    for path in sorted(_FOLDER.glob("*.msgs")):
        for section in re.split(r"^MSG: ", path.read_text("utf-8"), flags=re.MULTILINE)[1:]:
            name, text = section.split("\n", 1)
            texts[name.replace("/", "/msg/")] = text.strip() + "\n"
    return texts


@cache
def layout_of(type_name: str, definition: str = "") -> Layout:
    """The layout that a bag's `definition` gives, or else that of the installed package, or else the bundled one."""
    try:
        definitions = _gather(type_name, _parse(type_name, definition) if definition.strip() else {})
    except (TypesysError, CycleError, OSError, UnicodeError) as error:
        problem = f"the definition of {type_name} cannot be read. Check the bag or package that it comes from."
        raise InputError(problem) from error
    store = get_typestore(Stores.EMPTY)
    store.fielddefs.update(definitions)  # Not `register`, which generates and runs Python classes that nothing needs.
    text, _ = store.generate_msgdef(type_name, ros_version=2)
    return Layout(type_name, store.hash_rihs01(type_name), text, definitions)


def without_auto(type_name: str) -> str:
    """Today's name for a type of Autoware.Auto, whose fields have the same names, though not always the same order."""
    return type_name.replace("autoware_auto_", "autoware_")


def _gather(type_name: str, given: Definitions) -> Definitions:
    """The type and all those within it."""
    definitions: Definitions = {}
    nested: dict[str, list[str]] = {}
    wanted = [type_name]
    while wanted:
        name = wanted.pop()
        if name not in definitions:
            definitions[name] = given.get(name) or _look_up(name)
            elements = [
                detail[0] if node in {Nodetype.ARRAY, Nodetype.SEQUENCE} else (node, detail)
                for _, (node, detail) in definitions[name][1]
            ]
            nested[name] = [detail for node, detail in elements if node == Nodetype.NAME]
            wanted += nested[name]
    TopologicalSorter(nested).prepare()  # Refuses a type that holds itself.
    return definitions


def _look_up(name: str) -> object:
    found = _standard().get(name) or _installed(name).get(name) or _from_bundle(name).get(name)
    if found is None:
        package = name.partition("/")[0]
        problem = f"the definition of {name} is not known. Source a workspace that has {package}, or record to MCAP."
        raise InputError(problem)
    return found


@cache
def _standard() -> Definitions:
    return get_typestore(Stores.ROS2_JAZZY).fielddefs


def _installed(name: str) -> Definitions:
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (path := Path(prefix, "share", f"{name}.msg")).is_file():
            return get_types_from_msg(path.read_text("utf-8"), name)
        if (path := Path(prefix, "share", f"{name}.idl")).is_file():
            return _parse_idl(path.read_text("utf-8"))
    return {}


def _from_bundle(name: str) -> Definitions:
    text = bundled().get(without_auto(name))
    if text is None:
        return {}
    if name not in bundled():
        for old, new in _TO_AUTO.items():
            text = text.replace(old, new)
    return get_types_from_msg(text, name)


def _parse(type_name: str, definition: str) -> Definitions:
    """A bag's definition, which is ros2msg or ros2idl."""
    _, *idl_files = re.split(r"^=+\nIDL: .*\n", definition, flags=re.MULTILINE)
    if not idl_files:
        return get_types_from_msg(definition, type_name)
    return {name: tree for text in idl_files for name, tree in _parse_idl(text).items()}


def _parse_idl(text: str) -> Definitions:
    """One IDL file. What it includes is looked up by name."""
    return get_types_from_idl(re.sub(r"^\s*#include.*$", "", text, flags=re.MULTILINE))
