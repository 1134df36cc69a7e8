"""Turns a message's definition and its family's table into a program for the interpreter."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from rosbags.interfaces import Nodetype

from uncertainty_monitor.config import limits
from uncertainty_monitor.detections import Label, Record, Records
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.wire.families import Family, Kind, family_of
from uncertainty_monitor.wire.layout import Layout


class Code(IntEnum):
    """What an op steps over."""

    RUN = 0  # Fixed-size fields, as many as lie at fixed offsets from the first.
    TEXT = 1
    BLOCK = 2  # A sequence of fixed-size elements.
    LOOP = 3  # The count of any other sequence. The ops of one element follow, and then a REPEAT.
    REPEAT = 4


class Scalar(IntEnum):
    """How a field is stored."""

    ABSENT = 0
    FLOAT64 = 1
    FLOAT32 = 2
    UINT32 = 3
    INT32 = 4
    UINT8 = 5
    OTHER = 6


class Fault(IntEnum):
    """Why bytes are not a message. Compiled code returns these, since raising there would leak its arrays."""

    NONE = 0
    NOT_CDR = 1
    BIG_ENDIAN = 2
    CUT_SHORT = 3
    BAD_COUNT = 4
    BAD_TEXT = 5
    TRAILING = 6
    MIXED_FRAMES = 7
    BOX_TYPE = 8
    LENGTHS = 9
    LARGE = 10
    MANY_OBJECTS = 11
    MANY_HYPOTHESES = 12
    LONG_TEXT = 13
    MANY_POINTS = 14
    BAD_POINT = 15


def _integers(names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names.split()]


OP = np.dtype(
    [
        ("code", "i8"),
        ("alignment", "i8"),  # of a run, or of a block's elements
        ("size", "i8"),  # of a run or an element, and for a loop the least that an element can take
        ("limit", "i8"),  # the greatest count allowed
        ("excess", "i8"),  # the Fault of a greater one
        ("partner", "i8"),  # a LOOP's REPEAT, and the reverse
        ("framed", "i8"),  # whether it holds only in the message's own frame
        *_integers("preset_scalar preset_offset"),  # the one number of a blank run that is not zero
        ("preset", "f8"),
        # The interpreter's notes on the last visit: where it lay in the input and the output, and what it held.
        *_integers("at to body count left"),
        *_integers("text_address text_size"),  # what a TEXT is replaced with, unless the size is negative
    ]
)
FIELD = np.dtype(_integers("op offset scalar"))
#: How one label is written, and how far that spelling leads the others that were seen.
SPELLING = np.dtype([*_integers("key votes size"), ("text", "u1", 64)])
#: How to find one row in its message, and what it was when it was read, since the rows are the caller's to change.
PLACE = np.dtype(
    [
        ("start", "i8"),  # of the object, or in flat arrays of its covariance (0 for none)
        ("best", "i8"),  # which hypothesis the row tells of
        ("name_at", "i8"),
        ("name_size", "i8"),
        ("score", "f8"),
        ("label", "i4"),
        ("defect", "i4"),
        ("unit", "i8"),  # what the box came in, as wire/objects/depth.py tells
    ]
)

_NUMBER = frozenset(scalar.name.lower() for scalar in Scalar) - {"absent", "other"}
#: The fields that a family can have, each with the types that it may be.
FIELDS = {
    name: allowed
    for names, allowed in {
        "sec nanosec speed yaw_rate box_type failure": _NUMBER,
        "existence rank number": _NUMBER,  # `rank` orders the hypotheses, and is the score if there is no `existence`.
        "x y z qx qy qz qw length width height shape": _NUMBER,
        "result_x result_y result_z": _NUMBER,  # The position in a hypothesis.
        "u v left top theta size_u size_v": _NUMBER,  # An image box has a centre (u, v), or a corner.
        "frame box_frame child name id": {"string"},
        "covariance": {"float64[36]"},
        "intrinsics": {"float64[9]"},
        "uuid": {"uint8[16]"},
        "footprint": {"geometry_msgs/msg/Point32[]"},
        "names": {"string[]"},
        "scores aleatoric epistemic boxes covariances": {"float32[]"},
        "ids": {"uint64[]"},
    }.items()
    for name in names.split()
}
MOST_OPS = 96
PROGRAM = np.dtype(
    [
        *_integers("stop items hypotheses"),  # the count of ops, and the two LOOPs that matter (-1 for none)
        ("most_bytes", "i8"),
        *_integers("at to fault foreign written respelt"),  # the interpreter's registers
        ("failure_read", "f8"),
        ("digits", "u1", 24),
        ("nowhere", PLACE),  # stays zero
        *[(name, FIELD) for name in FIELDS],
        ("spellings", SPELLING, len(Label)),
        ("ops", OP, MOST_OPS),
    ]
)
#: An array of one PROGRAM. numba takes an array from Python much faster than it takes a large record.
Boxed: TypeAlias = Records
_WIDTHS = {"bool": 1, "byte": 1, "char": 1, "octet": 1, "float32": 4, "float64": 8} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def program_for(layout: Layout, kind: Kind) -> Boxed:
    """A new program, with registers of its own. InputError unless the layout is a current one of that kind."""
    family = family_of(layout.name)
    if family is None or family.kind is not kind:
        problem = f"{layout.name} is not a type that the monitor reads {kind.value} from"
        raise InputError(problem)
    compiler = _Compiler(layout, family)
    compiler.add_message(layout.name, "")
    return compiler.link()


def _scalar(type_name: str) -> Scalar:
    return Scalar.__members__.get(type_name.upper(), Scalar.OTHER)


class _Compiler:
    """Lays out the ops in wire order, and notes where each field falls."""

    def __init__(self, layout: Layout, family: Family) -> None:
        self.layout, self.family = layout, family
        self.prefix = f"{family.items}." if family.items else ""
        self.framed = tuple(f"{self.prefix}{path}." for path in family.framed)
        self.presets = {self.prefix + path: value for path, value in family.presets}
        self.loops = {"items": family.items, "hypotheses": family.hypotheses and self.prefix + family.hypotheses}
        self.ops: list[dict[str, Any]] = []
        #: The type, op and offset of each path.
        self.found: dict[str, tuple[str, int, int]] = {}

    def add_message(self, type_name: str, prefix: str) -> None:
        if type_name == "geometry_msgs/msg/Quaternion":
            self.presets[f"{prefix}w"] = 1
        for name, (node, detail) in self.layout.definitions[type_name][1]:
            self._add_field(prefix + name, node, detail)

    def link(self) -> Boxed:
        """Bind the family's paths to the ops."""
        boxed = np.zeros(1, PROGRAM)
        program = boxed[0]
        if self.family.kind is not Kind.TRANSFORMS:
            stamp = [self.found.get(f"header.{path}") for path in ("stamp.sec", "stamp.nanosec", "frame_id")]
            if stamp != [("int32", 0, 0), ("uint32", 0, 4), ("string", 1, 0)]:
                raise self._refusal("does not begin with a ROS 2 header")
        for role, path in self.loops.items():
            program[role] = self.found.get(path, ("", -1))[1]
            if path and (program[role] < 0 or self.ops[program[role]]["code"] != Code.LOOP):
                raise self._refusal(f"has no sequence {path}")
        for name, path in self.family.fields.items():
            type_name, op, offset = self.found.get(self.prefix + path, ("", 0, 0))
            if type_name not in FIELDS[name]:
                raise self._refusal(f"has no {self.prefix}{path} of the usual type")
            program[name] = op, offset, _scalar(type_name)
        self._impose_limits(program)
        program["stop"] = len(self.ops)
        program["ops"][: len(self.ops)] = [tuple(op.get(name, 0) for name in OP.names or ()) for op in self.ops]
        return boxed

    def _impose_limits(self, program: Record) -> None:
        """The monitor's own, wherever the definition's bounds are looser. A string's count includes its terminator."""
        bounds = [(op, limits.MAX_TEXT + 1, Fault.LONG_TEXT) for op in self.ops if op["code"] == Code.TEXT]
        program["most_bytes"] = limits.MAX_OTHER_BYTES
        if self.family.kind is Kind.OBJECTS:
            program["most_bytes"] = limits.MAX_MESSAGE_BYTES
            objects = program["items"] if self.family.items else program["names"]["op"]
            bounds.append((self.ops[objects], limits.MAX_OBJECTS, Fault.MANY_OBJECTS))
        elif self.family.kind is Kind.PLAN:
            program["most_bytes"] = limits.MAX_PLAN_BYTES
            bounds.append((self.ops[program["items"]], limits.MAX_PLAN_POINTS, Fault.MANY_POINTS))
        if self.family.hypotheses:
            bounds.append((self.ops[program["hypotheses"]], limits.MAX_HYPOTHESES, Fault.MANY_HYPOTHESES))
        for op, limit, excess in bounds:
            if limit < op["limit"]:
                op.update(limit=limit, excess=excess)

    def _add_field(self, path: str, node: Nodetype, detail: Any) -> None:
        if node == Nodetype.NAME:
            self.add_message(detail, f"{path}.")
        elif node == Nodetype.SEQUENCE:
            self._add_sequence(path, *detail)
        elif node == Nodetype.ARRAY:
            (node, detail), count = detail
            if node == Nodetype.BASE and detail[0] in _WIDTHS:
                self._add_numbers(path, f"{detail[0]}[{count}]", _WIDTHS[detail[0]], count)
            else:
                for index in range(count):
                    self._add_field(f"{path}.{index}", node, detail)
        elif detail[0] == "string":
            self.found[path] = "string", len(self.ops), 0
            self._add_op(path, Code.TEXT, size=1, limit=detail[1] and detail[1] + 1)
        elif detail[0] in _WIDTHS:
            self._add_numbers(path, detail[0], _WIDTHS[detail[0]], 1)
        else:
            raise self._refusal(f"has a field of type {detail[0]}")

    def _add_numbers(self, path: str, type_name: str, width: int, count: int) -> None:
        run = self.ops[-1] if self.ops else {}
        joins = run.get("code") == Code.RUN and width <= run["alignment"] and run["framed"] == self._is_framed(path)
        if not joins or (path in self.presets and "preset" in run):
            run = self._add_op(path, Code.RUN, alignment=width)
        offset = run["size"] + -run["size"] % width
        run["size"] = offset + width * count
        self.found[path] = type_name, len(self.ops) - 1, offset
        if path in self.presets:
            run.update(preset=self.presets[path], preset_offset=offset, preset_scalar=_scalar(type_name))

    def _add_sequence(self, path: str, element: tuple[Nodetype, Any], limit: int) -> None:
        start = len(self.ops)
        loop = self._add_op(path, Code.LOOP, limit=limit)
        self._add_field(path, *element)
        body = self.ops[start + 1 :]
        self.found[path] = f"{element[1] if element[0] == Nodetype.NAME else element[1][0]}[]", start, 0
        packed = len(body) == 1 and body[0]["code"] == Code.RUN and body[0]["size"] % body[0]["alignment"] == 0
        if packed and path not in self.loops.values() and f"{path}." not in self.framed:
            loop.update(code=Code.BLOCK, alignment=body[0]["alignment"], size=self.ops.pop()["size"])
        else:
            loop.update(size=max(self._least_size(start + 1), 1), partner=len(self.ops))
            self._add_op(path, Code.REPEAT, partner=start)

    def _least_size(self, first: int) -> int:
        """The bytes that the ops from `first` on take with every string and sequence empty, padding aside."""
        size = 0
        while first < len(self.ops):
            op = self.ops[first]
            size += op["size"] if op["code"] == Code.RUN else 4
            first = (op["partner"] if op["code"] == Code.LOOP else first) + 1
        return size

    def _add_op(self, path: str, code: Code, *, limit: int = 0, **values: int) -> dict[str, Any]:
        if len(self.ops) == MOST_OPS:
            raise self._refusal("has too many fields")
        usual = {"code": code, "alignment": 1, "size": 0, "limit": limit or 2**32, "text_size": -1}
        self.ops.append(usual | {"excess": Fault.BAD_COUNT, "framed": self._is_framed(path)} | values)
        return self.ops[-1]

    def _is_framed(self, path: str) -> bool:
        return f"{path}.".startswith(self.framed)

    def _refusal(self, difference: str) -> InputError:
        return InputError(
            f"{self.layout.name} {difference} here, so it is an older layout or an altered one. "
            "The monitor reads those of ROS 2 Humble and later."
        )
