"""Parameter files: read as ROS reads them, and written so that ROS can."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from uncertainty_monitor.config.schema import HOMES, Config, is_ours, parse
from uncertainty_monitor.config.yaml_file import yaml_content
from uncertainty_monitor.errors import InputError

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

NODE = "uncertainty_monitor"
_MARK = "ros__parameters"
_WIDTH = 120
#: ROS's own parameters.
_OF_EVERY_NODE = "use_sim_time", "qos_overrides", "start_type_description_service"
_SWITCHES = {
    spelling: state
    for state, words in {True: "y yes true on", False: "n no false off"}.items()
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
#: As C's strtol and strtod read them, which is how ROS does.
_INTEGERS = {16: r"[-+]?0[xX][0-9a-fA-F]{1,15}", 8: r"[-+]?0[0-7]{0,20}", 10: r"[-+]?[1-9][0-9]{0,17}"}
_FLOAT = r"(?ai)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\.?inf|\.?nan)"

#: A node's key, and the mapping under its ros__parameters.
_Section: TypeAlias = tuple[str, Node]


def load(path: Path | str, node: str = "") -> Config:
    """The parameters that the file gives the node of this full name.

    By default that is /uncertainty_monitor, or the one node of that name that the file has in some namespace.
    """
    with _read(path) as sections:
        node = _absolute(node) if node else _our_node(sections)
        _refuse_unknown(sections, node)
        return parse(_parameters(sections, node), Path(path).parent)


def check(path: Path | str, node: str = "") -> None:
    """InputError for what ROS refuses in a file without saying why, and for a stray parameter of the monitor `node`."""
    with _read(path) as sections:
        _parameters([*sections, (node, MappingNode("", []))], node)
        _refuse_unknown(sections, node)


def given_to(path: Path | str, name: str, beside: str = "") -> dict[str, object]:
    """What the file gives the node `name`, which may be nothing. A relative name is in the monitor's namespace.

    The monitor is the one that `load` takes for `beside`.
    """
    with _read(path) as sections:
        if not name.startswith("/"):
            name = f"{(_absolute(beside) if beside else _our_node(sections)).rpartition('/')[0]}/{name}"
        return _parameters([*sections, (name, MappingNode("", []))], name)


def node_in(path: Path) -> str:
    """The key for a file that is to reach the same nodes as this one, which `load` has loaded."""
    with _read(path) as sections:
        keys, node = [key for key, _ in sections], _our_node(sections)
    return node if node in keys else next((key for key in keys if "*" in key), node)


def resolve(topic: str, node: str = "") -> str:
    """The full name of a topic, as the node of this full name has it. By default that is in the root namespace."""
    node = f"/{node.lstrip('/') or NODE}"
    if topic.startswith("~"):
        return node + topic[1:]
    return topic if topic.startswith("/") else f"{node.rpartition('/')[0]}/{topic}"


@contextmanager
def _read(path: Path | str) -> Iterator[list[_Section]]:
    with yaml_content(path, for_ros=True) as content:
        documents = YAML(typ="base", pure=True).compose_all(content)
        yield [section for document in documents if document.value for section in _sections(document, "")]


def _sections(tree: Node, name: str) -> Iterator[_Section]:
    """The keys above ros__parameters are a node's namespace and name."""
    if not isinstance(tree, MappingNode):
        raise _at(tree, f"a value outside {_MARK}. Put parameters under '{NODE}:' and then '{_MARK}:'")
    for key, branch in tree.value:
        if key.value != _MARK:
            yield from _sections(branch, name.rstrip("/") + _absolute(str(key.value)))
        elif name:
            yield name, branch
        else:
            raise _at(key, f"{_MARK} needs a node's name above it. Put it under '{NODE}:'")


def _our_node(sections: list[_Section]) -> str:
    named = sorted({key for key, _ in sections if key.endswith(f"/{NODE}") and "**" not in key})
    if not named or f"/{NODE}" in named:
        return f"/{NODE}"
    if len(exact := [key for key in named if "*" not in key] or named) > 1:
        raise InputError(f"has parameters for {' and '.join(exact)}. Choose one with --node")
    return exact[0]


def _parameters(sections: list[_Section], node: str) -> dict[str, object]:
    """Those of every key that matches, later ones over earlier ones. A repeated key keeps its first place."""
    parameters: dict[str, object] = {}
    matched = False
    keys = [key for key, _ in sections]
    for key, tree in sorted(sections, key=lambda section: keys.index(section[0])):
        # ROS refuses the whole file for a bad value, whichever node it is for.
        values = [(name, leaf, _value(name, leaf)) for name, leaf in _leaves(tree, "")]
        if _matches(key, node):
            matched = True
            seen: dict[str, Node] = {}
            for name, leaf, value in values:
                if (first := seen.setdefault(name, leaf)) is not leaf:
                    raise _at(leaf, f"{name} is already set on line {first.start_mark.line + 1}. Remove one")
                parameters[name] = value
    if not matched:
        raise InputError(f"no key matches the node {node}. The file's keys are: {', '.join(keys) or 'none'}")
    return parameters


def _matches(key: str, node: str) -> bool:
    wildcards = {"**": "(/[^/]+)*", "*": "/[^/]+"}
    return bool(re.fullmatch("".join(wildcards.get(part, f"/{re.escape(part)}") for part in key.split("/")[1:]), node))


def _refuse_unknown(sections: list[_Section], node: str) -> None:
    """Under the monitor's own name, a parameter that it does not know cannot be another node's."""
    for key, tree in sections:
        if not key.endswith("*") and _matches(key, node):
            for name, leaf in _leaves(tree, ""):
                if name in HOMES:
                    raise _at(leaf, f"{name} is outside its group, and would be ignored. Indent it under {HOMES[name]}")
                if (group := name.partition(".")[0]) not in _OF_EVERY_NODE and not is_ours(Config, name):
                    home = HOMES.get(name.rpartition(".")[2])
                    advice = f"Put it under {home}" if home else "Remove it, or put it under the node that it is for"
                    raise _at(leaf, f"the monitor has no {group!r}, so {name} would be ignored. {advice}")


def _leaves(tree: Node, name: str) -> Iterator[tuple[str, Node]]:
    if isinstance(tree, MappingNode):
        for key, branch in tree.value:
            if not isinstance(key, ScalarNode):
                raise _at(key, "a name is in brackets, which ROS refuses. Remove them, or put it in quotes")
            yield from _leaves(branch, f"{name}.{key.value}" if name else str(key.value))
    elif not name and tree.value:
        raise _at(tree, f"{_MARK} holds a value, and no parameters. Put a space after each name's colon")
    else:
        yield name or _MARK, tree


def _value(name: str, leaf: Node) -> object:
    if isinstance(leaf, ScalarNode):
        if not leaf.value and not leaf.style:
            raise _at(leaf, f"{name} has no value, which ROS refuses. Give it one or remove it")
        return _scalar(leaf)
    if not all(isinstance(item, ScalarNode) for item in leaf.value):
        raise _at(leaf, f"{name} is a list of mappings or lists, which ROS refuses. Give each entry a name instead")
    items = [_scalar(item) for item in leaf.value]
    if len({type(item) for item in items}) > 1:
        raise _at(leaf, f"{name} mixes types, which ROS refuses. Put every item in quotes")
    return items or None


def _scalar(leaf: ScalarNode) -> object:
    text = str(leaf.value)
    if leaf.style in ("'", '"'):
        return text
    for base, pattern in _INTEGERS.items():
        if re.fullmatch(pattern, text):
            return int(text, base)
    if re.fullmatch(_FLOAT, text):
        return float(re.sub(r"(?i)\.(?=[in])", "", text))
    return _SWITCHES.get(text, text)


def _absolute(name: str) -> str:
    return name if name.startswith("/") else f"/{name}"


def _at(place: Node, problem: str) -> InputError:
    return InputError(f"line {place.start_mark.line + 1}: {problem}")


def dump(config: Config, notes: Sequence[str] = (), node: str = NODE) -> str:
    """A complete parameter file with every parameter explained, and `notes` as comments at its top."""
    top = [line for note in notes for line in _comment(note, "")]
    return "\n".join(
        [
            *top,
            f"{NODE if node in (NODE, f'/{NODE}') else literal(node)}:",
            f"  {_MARK}:",
            *_group(config, "    ", explain=True),
            "",
        ]
    )


def unit_of(field: FieldInfo) -> str:
    """A parameter's unit, or nothing."""
    return str(field.json_schema_extra.get("unit", "")) if isinstance(field.json_schema_extra, dict) else ""


def literal(value: object) -> str:
    """A value as ROS reads it. ROS cannot carry `[]`."""
    text = json.dumps([""] if value in ((), []) else value, ensure_ascii=False, default=str)
    return "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in text)


def _group(group: BaseModel, indent: str, *, explain: bool) -> Iterator[str]:
    for place, (name, field) in enumerate(type(group).model_fields.items()):
        value = getattr(group, name)
        if isinstance(group, Config) and place:
            yield ""
        if explain:
            meaning = field.description or (value.__doc__ if isinstance(value, BaseModel) else "")
            yield from _comment(f"{meaning} [{unit}]" if (unit := unit_of(field)) else meaning or "", indent)
        yield from _entry(name, value, indent, explain=explain)


def _entry(name: str, value: object, indent: str, *, explain: bool) -> Iterator[str]:
    key = name if re.fullmatch(r"[A-Za-z_]\w*", name) else literal(name)
    if isinstance(value, BaseModel):
        yield f"{indent}{key}:"
        yield from _group(value, indent + "  ", explain=explain)
    elif isinstance(value, Mapping) and value:
        yield f"{indent}{key}:"
        # The entries are alike, so only the first is explained.
        for place, (inner, item) in enumerate(value.items()):
            yield from _entry(inner, item, indent + "  ", explain=explain and not place)
    elif isinstance(value, Mapping):
        yield f"{indent}# {key}: {{NAME: VALUE}}"
    elif value is None:
        yield f"{indent}# {key}:"
    else:
        yield f"{indent}{key}: {literal(value)}"


def _comment(text: str, indent: str) -> list[str]:
    """Whatever the text holds, it stays a comment."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    lines = textwrap.wrap(printable, _WIDTH - len(indent) - 2, break_long_words=False, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]
