"""Bytes as compiled code sees them. Every access to memory in this package is here, and each checks its bounds.

Reading outside a span raises IndexError. The interpreter checks first, so that marks a bug, never a bad message.
Writing outside one does nothing, so a writer can run on and learn how much room it needed.
benchmarks/speed/spans.py compares this with plain arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uncertainty_monitor.compiled import compiled


class Span(NamedTuple):
    """Memory that the caller keeps alive. Unlike an array, it costs no reference count to pass around."""

    address: int
    size: int


NOTHING = Span(0, 0)
_SPAN = types.NamedUniTuple(types.int64, 2, Span)
_Lowered: TypeAlias = tuple[Any, Callable[..., Any]]
_instruction: Callable[[Callable[..., _Lowered]], Callable[..., Any]] = intrinsic


@_instruction
def span_of(_: Any, buffer: Any) -> _Lowered:
    """All of a bytes, a bytearray or a contiguous array of bytes."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(buffer)(context, builder, arguments[0])
        return context.make_tuple(builder, _SPAN, [builder.ptrtoint(array.data, cgutils.intp_t), array.nitems])

    return _SPAN(buffer), emit


@_instruction
def part(_: Any, span: Any, _at: Any, _size: Any) -> _Lowered:
    """`size` bytes of a span, from `at`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _readable(context, builder, *arguments)
        return context.make_tuple(builder, _SPAN, [address, arguments[2]])

    return _SPAN(span, types.int64, types.int64), emit


@_instruction
def load(_: Any, span: Any, _at: Any, scalar: Any) -> _Lowered:
    """The number at byte `at`, given its numpy type."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = context.get_data_type(scalar.dtype)
        address = _readable(context, builder, arguments[0], arguments[1], cgutils.intp_t(scalar.dtype.bitwidth // 8))
        return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)

    return scalar.dtype(span, types.int64, scalar), emit


@_instruction
def store(_: Any, span: Any, _to: Any, number: Any) -> _Lowered:
    """Write a number at byte `to`, as wide as its type."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, inside = _locate(builder, arguments[0], arguments[1], cgutils.intp_t(number.bitwidth // 8))
        with builder.if_then(inside, likely=True):
            builder.store(arguments[2], builder.inttoptr(address, arguments[2].type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(span, types.int64, number), emit


@_instruction
def paste(_: Any, span: Any, _to: Any, content: Any) -> _Lowered:
    """Write all of the span `content` at byte `to`. The two may overlap."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        origin, size = cgutils.unpack_tuple(builder, arguments[2])
        address, inside = _locate(builder, arguments[0], arguments[1], size)
        with builder.if_then(inside, likely=True):
            ends = [builder.inttoptr(end, cgutils.voidptr_t) for end in (address, origin)]
            cgutils.raw_memmove(builder, *ends, size, 1)
        return context.get_dummy_value()

    return types.void(span, types.int64, content), emit


@_instruction
def clear(_: Any, span: Any, _to: Any, _size: Any) -> _Lowered:
    """Write `size` zero bytes at byte `to`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, inside = _locate(builder, *arguments)
        with builder.if_then(inside, likely=True):
            cgutils.memset(builder, builder.inttoptr(address, cgutils.voidptr_t), arguments[2], 0)
        return context.get_dummy_value()

    return types.void(span, types.int64, types.int64), emit


@compiled
def aligned(at: int, alignment: int) -> int:
    """The first multiple of a power of two from `at` on."""
    return (at + alignment - 1) & -alignment


def _locate(builder: Any, span: Any, at: Any, size: Any) -> tuple[Any, Any]:
    """The address of a range, and whether it lies within the span. Unsigned, so that nothing negative does."""
    start, room = cgutils.unpack_tuple(builder, span)
    begins = builder.icmp_unsigned("<=", at, room)
    ends = builder.icmp_unsigned("<=", size, builder.sub(room, at))
    return builder.add(start, at), builder.and_(begins, ends)


def _readable(context: Any, builder: Any, span: Any, at: Any, size: Any) -> Any:
    address, inside = _locate(builder, span, at, size)
    with builder.if_then(builder.not_(inside), likely=False):
        context.call_conv.return_user_exc(builder, IndexError, ("read outside a message",))
    return address
