"""Class names and numbers to labels, and labels back to names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import USUAL_NAMES, Label, Record, Records
from uncertainty_monitor.wire.cdr.program import SPELLING
from uncertainty_monitor.wire.cdr.spans import Span, load, part, paste, span_of

#: One slot of a hash table, empty if its key is 0. A name's key is its hash, and a number's is the number plus one.
CLASS = np.dtype([("key", "i8"), ("label", "i8")])
NO_CLASSES = np.zeros(1, CLASS)
LABELS = len(Label)
_UPPER_A, _UPPER_Z, _TO_LOWER = ord("A"), ord("Z"), ord("a") - ord("A")
_ZERO, _NINE, _MINUS, _POINT = b"09-."
_FNV_BASIS, _FNV_PRIME = 0x4BF29CE484222325, 0x100000001B3


def class_table(class_map: Mapping[str, str]) -> Records:
    """All that one source may call a class: the usual names, Autoware's numbers, and its own map over both."""
    own = {name.lower(): USUAL_NAMES[meaning.lower()] for name, meaning in class_map.items()}
    names = USUAL_NAMES | own
    labels = {label + 1: names[label.name.lower()] for label in Label}
    labels |= {int(name) + 1: label for name, label in own.items() if name.isdecimal() and int(name) < 2**32}
    # The hash folds only ASCII letters, so other alphabets need each of their usual cases.
    cases = {case for name in (*names, *class_map) for case in (name, name.upper(), name.title(), name.capitalize())}
    labels |= {_key_of_bytes(case.encode()): names[case.lower()] for case in cases if case.lower() in names}
    table = np.zeros(2 ** (2 * len(labels)).bit_length(), CLASS)
    for key, label in labels.items():
        table[_slot(table, key)] = key, label
    return table


def merge_spellings(seen: Iterable[Records]) -> Records:
    """Each label's spelling by the first source that has one, or else its own name in lower case."""
    spellings = _PLAIN.copy()
    for table in reversed(list(seen)):
        np.copyto(spellings, table, where=table["size"] > 0)
    return spellings


def _plain_spellings() -> Records:
    names = [label.name.lower().encode() for label in Label]
    return np.array([(0, 0, len(name), list(name.ljust(SPELLING["text"].itemsize))) for name in names], SPELLING)


_PLAIN = _plain_spellings()


@compiled
def key_of(name: Span) -> int:
    """A name's hash, whatever its case."""
    key = _FNV_BASIS
    for at in range(name.size):
        letter = load(name, at, np.uint8)
        key = (key ^ (letter + _TO_LOWER * (_UPPER_A <= letter <= _UPPER_Z))) * _FNV_PRIME
    return key


@compiled
def _key_of_bytes(name: bytes) -> int:
    return key_of(span_of(name))


@compiled
def _slot(classes: Records, key: int) -> int:
    slot = key & (len(classes) - 1)
    while classes[slot].key and classes[slot].key != key:
        slot = (slot + 1) & (len(classes) - 1)
    return slot


@compiled
def label_of(classes: Records, key: int) -> int:
    """The label under a key. An empty slot's is UNKNOWN."""
    label: int = classes[_slot(classes, key)].label
    return label


@compiled
def is_word(name: Span) -> bool:
    """Whether a name means something outside its detector: it is neither empty nor a bare number."""
    for at in range(name.size):
        letter = load(name, at, np.uint8)
        if not (_ZERO <= letter <= _NINE or letter in (_MINUS, _POINT)):
            return True
    return False


@compiled
def recognise(program: Record, classes: Records, name: Span) -> int:
    """A name's label. A running majority vote keeps the source's commonest word for each."""
    key = key_of(name)
    label = label_of(classes, key)
    spelling = program.spellings[label]
    if spelling.key == key:
        spelling.votes += 1
    elif label != Label.UNKNOWN and name.size <= len(spelling.text) and is_word(name):
        if spelling.votes:
            spelling.votes -= 1
        else:
            spelling.key, spelling.votes, spelling.size = key, 1, name.size
            paste(span_of(spelling.text), 0, name)
            program.respelt += 1
    return label


@compiled
def spell(program: Record, label: int, name: Span, numbers_stand: bool) -> Span:  # noqa: FBT001
    """What to call an object of this label, if its source calls it `name`."""
    if is_word(name) or (numbers_stand and name.size):
        return name
    spelling = program.spellings[label if 0 <= label < LABELS else 0]
    text: Span = part(span_of(spelling.text), 0, spelling.size)
    return text
