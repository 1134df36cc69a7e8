"""Bad bytes. A read outside a message raises IndexError, so these tests would see one."""

import struct
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import (
    CAMERA,
    EGO_TYPES,
    OBJECT_TYPES,
    STORE,
    TF,
    VISION_3D,
    build,
    encode,
    examples,
    layout,
    messages,
    vision,
)
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.wire import ObjectReader, ObjectWriter, motion_reader, read_camera, read_transforms

ALL_TYPES = [*OBJECT_TYPES, *EGO_TYPES, TF, CAMERA]


@cache
def reading(type_name):
    if type_name in OBJECT_TYPES:
        return ObjectReader(layout(type_name)).read
    return {TF: read_transforms, CAMERA: read_camera}.get(type_name) or motion_reader(layout(type_name))


def mutations(sound, seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        words = np.frombuffer(sound + bytes(-len(sound) % 4), np.uint32).copy()
        # Counts are small numbers, so those are the words worth changing.
        at = rng.choice(np.flatnonzero(words < 300)) if rng.random() < 0.8 else rng.integers(len(words))
        words[at] = rng.choice([0, 1, 2, 5, 2**31 - 1, 2**31, 2**32 - 1, rng.integers(2**32)])
        yield words.tobytes()


@pytest.mark.parametrize("type_name", ALL_TYPES)
@examples
@given(data=st.data())
def test_a_message_cut_short_or_run_on_is_malformed(type_name, data):
    sound = encode(data.draw(messages(type_name)))
    cuts = {0, 3, len(sound) - 1, *data.draw(st.lists(st.integers(0, len(sound) - 1), min_size=20))}
    for broken in (sound + bytes(8), *(sound[:cut] for cut in cuts)):
        with pytest.raises(MalformedMessageError, match="malformed"):
            reading(type_name)(broken)


@pytest.mark.parametrize("type_name", ALL_TYPES)
@examples
@given(data=st.data(), seed=st.integers(0))
def test_a_mutated_message_is_refused_or_can_be_passed_on(type_name, data, seed):
    read, accepted = reading(type_name), []
    for mutant in mutations(encode(data.draw(messages(type_name))), seed):
        with suppress(MalformedMessageError):
            accepted.append(read(mutant))
    if type_name in OBJECT_TYPES:
        writer = ObjectWriter(layout(type_name), [read.__self__])
        for message in accepted:
            message.rows["source"] = 0
            written = writer.write(0, "map", message.in_image, message.rows, [message])
            assert len(read(written).rows) == len(message.rows)


def test_padding_at_the_end_is_allowed():
    assert len(reading(VISION_3D)(encode(vision(("car", 1))) + bytes(3)).rows) == 1


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (bytes(STORE.serialize_cdr(vision(), VISION_3D, little_endian=False)), "big-endian"),
        (b'{"detections": []}', "not plain CDR"),
        (b"\0\7" + encode(vision())[2:], "not plain CDR"),
        (encode(build(VISION_3D))[:-4] + struct.pack("<I", 2**32 - 1), "longer than it has room for"),
        (encode(vision()).replace(b"link\0", b"links"), "not terminated"),
        (encode(vision()).replace(b"link", b"lin\xff"), "UTF-8"),
        (encode(vision()) + bytes(4), "bytes follow"),
    ],
)
def test_a_refusal_says_why(data, problem):
    with pytest.raises(MalformedMessageError, match=f"^malformed {VISION_3D}: .*{problem}"):
        reading(VISION_3D)(data)
