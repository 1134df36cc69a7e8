"""The status and the diagnostics as CDR. Their text seldom changes, so each string is encoded once."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from struct import Struct

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.status import CauseDetail, Mode, SourceStatus, Status
from uncertainty_monitor.wire.cdr.interpreter import CDR, PAYLOAD

STATUS = "uncertainty_monitor/msg/MonitorStatus"
OK, WARN, ERROR = range(3)
_STAMP, _COUNT, _FLOAT = Struct("<iI"), Struct("<I"), Struct("<f")
#: A MonitorStatus up to `speed_limit`. Its frame is empty: a length of 1, and the terminator.
_DECISION = Struct("<4siIIxB?????xff")
#: `can_reset` with the count of details, and the two runs of numbers in a Cause.
_RESET, _CODE, _OBJECT = Struct("<?3xI"), Struct("<H2x"), Struct("<QiI")
_DECISION_KEYS, _SOURCE_KEYS = ("mode", "risk", "speed_limit", "clear_distance"), ("trust", "lag", "invalid")
_MOST_INVALID = 2**32 - 1


def encode_header(stamp: int, frame: str) -> bytes:
    """The start of any message with a header, up to its frame's terminator."""
    return CDR + _STAMP.pack(*divmod(stamp, SECOND)) + _last_text(frame)


def encode_status(status: Status) -> bytes:
    """A MonitorStatus."""
    stamp, mode, ready, latched, risk, limit, trusted, causes, sources, emergency, take_over, shadow = status[:12]
    seconds, nanoseconds = divmod(stamp, SECOND)
    decision = _DECISION.pack(
        CDR, seconds, nanoseconds, 1, mode, ready, latched, emergency, take_over, shadow, risk, limit
    )
    head = decision + _explanation(trusted, causes, len(sources)) + _sources(sources)
    return head + _FLOAT.pack(status.clear_distance) + encode_tail((len(head) + 4) % 8, *status[13:])


@lru_cache(64)
def encode_tail(
    start: int,
    can_reset: bool,  # noqa: FBT001
    details: tuple[CauseDetail, ...],
    mode_since: int = 0,
    reset_refusal: str = "",
    out_of_service: tuple[str, ...] = (),
) -> bytes:
    """A MonitorStatus from `can_reset` on. An id is aligned to eight bytes, so it matters at which byte this starts."""
    encoded = _RESET.pack(can_reset, len(details))
    for code, source, object_id, since in details:
        encoded += _CODE.pack(code) + _text(source)
        encoded += bytes(-(start - PAYLOAD + len(encoded)) % 8) + _OBJECT.pack(object_id, *divmod(since, SECOND))
    encoded += _STAMP.pack(*divmod(mode_since, SECOND)) + _text(reset_refusal) + _COUNT.pack(len(out_of_service))
    return b"".join((encoded, *map(_text, out_of_service[:-1]), *map(_last_text, out_of_service[-1:])))


def encode_diagnostics(status: Status, node: str) -> bytes:
    """A DiagnosticArray, with an entry for any stop, one for an emergency, and one for each source.

    The first two are OK in shadow mode, and in DEFENSIVE because Autoware starts a stop manoeuvre on WARN.
    """
    stops = status.mode == Mode.SAFE_STOP and not status.shadow
    values = f"{status.risk:.2f}", f"{status.speed_limit:.2f}", f"{status.clear_distance:.1f}"
    message = bytearray(CDR + _STAMP.pack(*divmod(status.stamp, SECOND)) + _text(""))
    message += _COUNT.pack(2 + len(status.sources))
    mode = Mode(status.mode).name
    why = "; ".join(status.causes) or mode
    _append(message, ERROR if stops else OK, _entry(node, "monitor", why, _DECISION_KEYS, (mode, *values)))
    entry = _entry(node, "emergency", why if status.emergency else "no emergency", ("mode",), (mode,))
    _append(message, ERROR if stops and status.emergency else OK, entry)
    for name, healthy, trust, reason, lag, invalid in status.sources:
        entry = _entry(
            node, f"source {name}", reason or "healthy", _SOURCE_KEYS, (f"{trust:.2f}", f"{lag:.3f}", invalid)
        )
        _append(message, OK if healthy else WARN, entry)
    return bytes(message)


def _append(message: bytearray, level: int, entry: bytes) -> None:
    """A level is one byte, so it follows the entry before it with no padding."""
    message.append(level)
    message += bytes(-len(message) % 4)
    message += entry


@lru_cache(256)
def _entry(node: str, name: str, message: str, keys: tuple[str, ...], values: tuple[object, ...]) -> bytes:
    """A DiagnosticStatus after its level."""
    *texts, last = (text for key, value in zip(keys, values, strict=True) for text in (key, str(value)))
    head = _text(f"{node}: {name}"), _text(message), _text(node), _COUNT.pack(len(keys))
    return b"".join((*head, *map(_text, texts), _last_text(last)))


@lru_cache(64)
def _explanation(trusted_source: str, causes: tuple[str, ...], sources: int) -> bytes:
    return b"".join((_text(trusted_source), _COUNT.pack(len(causes)), *map(_text, causes), _COUNT.pack(sources)))


@lru_cache(8)
def _sources(sources: tuple[SourceStatus, ...]) -> bytes:
    encoded = b""
    for name, healthy, trust, reason, lag, invalid in sources:
        pack, head, text = _source_layout(name, healthy, reason)
        encoded += pack(head, trust, text, lag, invalid if invalid < _MOST_INVALID else _MOST_INVALID)
    return encoded


@lru_cache(256)
def _source_layout(name: str, healthy: int, reason: str) -> tuple[Callable[..., bytes], bytes, bytes]:
    head, text = _padded(_last_text(name) + bytes([int(healthy)])), _text(reason)
    return Struct(f"<{len(head)}sf{len(text)}sfI").pack, head, text


@lru_cache(1024)
def _text(text: str) -> bytes:
    """A string, padded for a field that is aligned to four bytes."""
    return _padded(_last_text(text))


@lru_cache(256)
def _last_text(text: str) -> bytes:
    encoded = text.replace("\0", " ").encode(errors="replace")
    return _COUNT.pack(len(encoded) + 1) + encoded + b"\0"


def _padded(fields: bytes) -> bytes:
    return fields + bytes(-len(fields) % 4)
