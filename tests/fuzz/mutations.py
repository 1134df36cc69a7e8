"""Seeded damage that knows where a message keeps its lengths and its numbers."""

import math
import struct
from typing import NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype

from tests.wire.examples import STORE

_SMALL = [0.0, -0.0, 5e-324, 1e-300, 1e-160, 1e-45, 1e-38, 1e-20, 1e-9, 1e-3, 0.5, 1 - 1e-9, 1.0, 1.001, math.pi]
#: Among them are the edges of float32 and of the integers, and numbers whose squares overflow.
_LARGE = [30.0, 99.0, 999.0, 9999.0, 1e5, 1e6, 9e6, 1e8, 2.0**31, 1e12, 2.0**63, 1e20, 1e38, 1e155, 1e300, 1.7e308]
FINITE = [sign * number for number in _SMALL + _LARGE for sign in (1, 1, -1)]
FLOATS = FINITE + [math.nan, math.inf, -math.inf] * 5
INTEGERS = [0, 1, 2, 3, 4, 7, 12, 127, 128, 255, 2**15, 2**16, 10**9, 2**29, 2**30, 2**31 - 1, 2**31, -2, -1]
_TEXTS = ["", "/", "base_link", "/base_link", "map", "optical", "lidar", "car", "7", "-1", "9" * 30, "\0", "é" * 300]


class Seed(NamedTuple):
    """A sound message, with the offset and the struct code of each of its counts and numbers."""

    type_name: str
    data: bytes
    counts: list
    numbers: list


def seed_of(message):
    data, counts, numbers, at = bytes(STORE.serialize_cdr(message, message.__msgtype__)), [], [], 0

    def step(code, places):
        nonlocal at
        size = struct.calcsize(code)
        at += -at % size + size
        places.append((4 + at - size, code))
        return struct.unpack_from(code, data, 4 + at - size)[0]

    def walk(node, detail, places):
        nonlocal at
        if node == Nodetype.NAME:
            for _, field in STORE.fielddefs[detail][1]:
                walk(*field, places)
        elif node != Nodetype.BASE:
            for index in range(detail[1] if node == Nodetype.ARRAY else step("I", counts)):
                # Most of a covariance, or of an image, is never read, and would draw most of the damage.
                walk(*detail[0], places if index < 12 else [])
        elif detail[0] == "string":
            length = step("I", counts)
            at += length
        else:
            step(np.dtype(detail[0]).char, places)

    walk(Nodetype.NAME, message.__msgtype__, numbers)
    assert 4 + at == len(data)
    return Seed(message.__msgtype__, data, counts, numbers)


def renumbered(seed, random, floats=FINITE):
    """A message that still parses, with odd numbers in it. Neighbours often get the same, as x, y and z would."""
    data = bytearray(seed.data)
    for _ in range(random.choice((1, 1, 2, 4)) if seed.numbers else 0):
        first, number, whole = random.randrange(len(seed.numbers)), random.choice(floats), random.choice(INTEGERS)
        for at, code in seed.numbers[first : first + random.choice((1, 1, 2, 3, 7))]:
            if code in "fd":
                too_large = code == "f" and math.isfinite(number) and abs(number) > 3.4e38
                struct.pack_into(code, data, at, math.copysign(3.4e38, number) if too_large else number)
            else:
                size = struct.calcsize(code)
                data[at : at + size] = (whole % 256**size).to_bytes(size, "little")
    return bytes(data)


def recounted(seed, random):
    """A string or sequence says that it has another length."""
    data = bytearray(seed.data)
    at, _ = random.choice(seed.counts or [(4, "I")])
    (old,) = struct.unpack_from("I", data, at)
    left = len(data) - at - 4
    count = random.choice((random.choice(INTEGERS), old + random.randint(-4, 4), left + random.randint(-1, 1), 2 * old))
    struct.pack_into("I", data, at, count % 2**32)
    return bytes(data)


def reworded(seed, random):
    """A count is followed by other text, padded so that all after it stays aligned."""
    at, _ = random.choice(seed.counts or [(4, "I")])
    (old,) = struct.unpack_from("I", seed.data, at)
    text = random.choice(_TEXTS).encode() + b"\0"
    padded = text + bytes((old - len(text)) % 8 * random.getrandbits(1))
    return seed.data[:at] + struct.pack("I", len(text)) + padded + seed.data[at + 4 + old :]


def damaged(data, other, random):
    """Damage that knows no structure: bytes that change, a cut, a tail, and pieces lost, repeated or spliced in."""
    start = random.randrange(len(data) + 1)
    end, size = min(start + random.choice((1, 4, 8, 64)), len(data)), random.choice((1, 3, 4, 8, 64))
    head, tail = data[:start], data[end:]
    cuts = head, head + tail, data[:end] + data[start:]
    tails = data + bytes(size), data + random.randbytes(size)
    splices = head + other[start:], head + other[random.randrange(len(other) + 1) :]
    fillings = bytes(end - start), b"\xff" * (end - start), random.randbytes(end - start)
    return random.choice((*cuts, *tails, *splices, *(head + filling + tail for filling in fillings)))


def mutated(seed, other, random):
    """Any of the above, and now and then more on top. It is never the seed itself."""
    while True:
        match random.randrange(8):
            case 0 | 1:
                data = renumbered(seed, random, FLOATS)
            case 2 | 3:
                data = recounted(seed, random)
            case 4:
                data = reworded(seed, random)
            case _:
                data = damaged(seed.data, other.data, random)
        while random.random() < 0.15:
            data = damaged(data, other.data, random)
        if data != seed.data:
            return data


def altered(tree, random):
    """A copy of some JSON in which one value, at any depth, is odd, missing or repeated."""
    if isinstance(tree, dict | list) and tree and random.random() < 0.93:
        copy, key = tree.copy(), random.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        if random.random() < 0.05:
            del copy[key]
        else:
            copy[key] = altered(tree[key], random)
        return copy
    if isinstance(tree, int | float) and random.random() < 0.8:
        return random.choice(FLOATS if isinstance(tree, float) else INTEGERS)
    return random.choice((None, True, [], {}, [tree], [tree, tree], {"": tree}, 10**400, "\ud800", *_TEXTS))
