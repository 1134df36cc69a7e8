"""Messages of objects to rows, and rows to messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from uncertainty_monitor.detections import Detections, Records
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.wire.cdr.errors import decoded, malformed
from uncertainty_monitor.wire.cdr.interpreter import CDR, PAYLOAD
from uncertainty_monitor.wire.cdr.program import program_for
from uncertainty_monitor.wire.families import FLAT, Kind
from uncertainty_monitor.wire.layout import Layout, layout_of
from uncertainty_monitor.wire.messages.encode import encode_header
from uncertainty_monitor.wire.objects.classes import NO_CLASSES, class_table, merge_spellings
from uncertainty_monitor.wire.objects.depth import write_metres
from uncertainty_monitor.wire.objects.flat import pack_flat, unpack_flat
from uncertainty_monitor.wire.objects.pack import pack_objects
from uncertainty_monitor.wire.objects.rows import (
    DONE,
    FROM_PIXELS,
    IN_IMAGE,
    LEADS,
    NO_PLACES,
    NO_SOURCE,
    OTHER_FRAME,
    SAME_LAYOUT,
    TO_IMAGE,
    UNSAID,
)
from uncertainty_monitor.wire.objects.unpack import unpack_objects


class ObjectReader:
    """Reads one source's messages. InputError if the layout is not one of objects, or is an older one."""

    def __init__(self, layout: Layout, class_map: Mapping[str, str] = MappingProxyType({})) -> None:
        self.layout = layout
        self._program = program_for(layout, Kind.OBJECTS)
        program = self._program[0]
        self._unpack = unpack_flat if layout.name == FLAT else unpack_objects
        in_space, in_image = bool(program["x"]["scalar"]), bool(program["size_u"]["scalar"])
        #: Whether the boxes are in an image, or None where each message says.
        self.in_image = None if in_space == in_image else in_image
        #: For the writer: the source's classes, its words for them, and how often those have changed.
        self.classes, self.spellings, self.respelt = class_table(class_map), program["spellings"], 0
        self._failure = self._program["failure_read"] if layout.name == FLAT else None
        self._boxes_have_frames = bool(program["box_frame"]["scalar"])
        self._frame_bytes, self._frame, self._last_in_image = b"", "", True

    def read(self, data: bytes) -> Detections:
        """One message's rows, which are the caller's to change. MalformedMessageError if it is no such message."""
        fault, stamp, start, end, where, defects, digest, respelt, rows, places = self._unpack(
            self._program, self.classes, data
        )
        if fault:
            raise malformed(self.layout.name, fault)
        if where == FROM_PIXELS:  # Whatever copies the message or passes it on then publishes metres.
            write_metres(self._program, amended := bytearray(data), rows, places)
            data = bytes(amended)
        self.respelt = respelt
        frame = data[PAYLOAD + start : PAYLOAD + end]
        if where != UNSAID:
            self._last_in_image = where == IN_IMAGE
        elif self._boxes_have_frames and not self._last_in_image:
            frame = self._frame_bytes  # No box is there to name the frame that the source's boxes are in.
        if frame != self._frame_bytes:
            self._frame, self._frame_bytes = decoded(frame, self.layout.name), frame
        failure = 0.0 if self._failure is None else self._failure.item()
        return Detections(stamp, self._frame, self._last_in_image, rows, defects, digest, data, (self, places), failure)


class ObjectWriter:
    """Writes messages of one layout. `readers[i]` reads source i.

    `lead` is the source whose vocabulary the output has, by default the first with this layout. Only its bare class
    numbers mean anything to subscribers.
    """

    def __init__(self, layout: Layout, readers: Sequence[ObjectReader | None] = (), lead: int | None = None) -> None:
        self.layout = layout
        self._program = program_for(layout, Kind.OBJECTS)
        if layout.name == FLAT and layout != layout_of(FLAT):
            problem = f"{FLAT} has another version's layout here, which the monitor cannot write. Name another lead."
            raise InputError(problem)
        self._pack = pack_flat if layout.name == FLAT else pack_objects
        self._readers = list(readers)
        alike = [source for source, reader in enumerate(readers) if reader and reader.layout == layout]
        lead = next(iter(alike), None) if lead is None else lead
        self._how = [SAME_LAYOUT | LEADS * (source == lead) if source in alike else 0 for source in range(len(readers))]
        by_rank = sorted(range(len(readers)), key=lambda source: -self._how[source])
        self._spellers = [reader for source in by_rank if (reader := readers[source])]
        self._respelt = -1
        self._buffer = bytearray(4096)

    def write(
        self,
        stamp: int,
        frame: str,
        in_image: bool,  # noqa: FBT001
        objects: Records,
        messages: Sequence[Detections | None] = (),
    ) -> bytes:
        """A message of these DETECTION rows, grouped by source.

        A row's `source` and `index` name the object of `messages[source]` whose other fields are kept. One that
        names none, or one that `readers[source]` did not read, is written from its columns alone.
        """
        self._learn_spellings()
        header = encode_header(stamp, frame)
        size = len(header)
        while True:
            if size > len(self._buffer):
                self._buffer = bytearray(2 * size)
            self._buffer[: len(header)] = header
            size = self._fill(objects, messages, frame, in_image=in_image)
            if size <= len(self._buffer):
                return memoryview(self._buffer)[:size].tobytes()

    def _fill(self, objects: Records, messages: Sequence[Detections | None], frame: str, *, in_image: bool) -> int:
        """Write what fits in the buffer, with one call for each source that has objects. Return the whole size."""
        program, buffer, pack, readers = self._program, self._buffer, self._pack, self._readers
        size, source, plain = 0, NO_SOURCE, TO_IMAGE if in_image else 0
        while source != DONE:
            message = messages[source] if NO_SOURCE < source < min(len(messages), len(readers)) else None
            reader, places = message.places if message and message.places else (None, NO_PLACES)
            # Places mean something only in the layout of the reader that found them.
            if message is None or reader is not readers[source] or reader is None:
                size, source = pack(program, buffer, objects, source, CDR, NO_PLACES, NO_CLASSES, plain)
                continue
            how = plain | (self._how[source] if message.in_image == in_image else 0)
            how |= OTHER_FRAME if message.frame != frame else 0
            size, source = pack(program, buffer, objects, source, message.data, places, reader.classes, how)
        return size

    def _learn_spellings(self) -> None:
        respelt = 0
        for reader in self._spellers:
            respelt += reader.respelt
        if respelt != self._respelt:
            self._respelt = respelt
            self._program[0]["spellings"] = merge_spellings(reader.spellings for reader in self._spellers)
