"""A recording of Autoware's detectors, whose bytes came from a real publisher."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.wire.examples import DETECTED, TF, assert_close, decode, expected_rows, plain
from uncertainty_monitor.wire import ObjectReader, ObjectWriter, layout_of, read_transforms

DATA = os.environ.get("UNCERTAINTY_MONITOR_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="needs real data: set UNCERTAINTY_MONITOR_DATA")


def recorded(type_name):
    address = Path(DATA, "bags/autoware_detected_objects.db3").resolve().as_uri()
    query = "SELECT data FROM messages JOIN topics ON topics.id = topic_id WHERE type = ?"
    with closing(sqlite3.connect(f"{address}?mode=ro&immutable=1", uri=True)) as bag:
        return [data for (data,) in bag.execute(query, [type_name])]


def test_real_objects_are_sound_and_pass_through_unchanged():
    reader = ObjectReader(layout_of(DETECTED))
    writer, scores = ObjectWriter(layout_of(DETECTED), [reader]), []
    for data in recorded(DETECTED):
        message, sent = reader.read(data), decode(data, DETECTED)
        assert_close(message.rows, expected_rows(sent))
        assert message.defects == 0
        message.rows["source"] = 0
        written = writer.write(message.stamp, message.frame, message.in_image, message.rows, [message])
        assert plain(decode(written, DETECTED)) == plain(sent)
        scores += message.rows["score"].tolist()
    assert (len(scores), np.isnan(scores).sum()) == (4589, 228)


def test_real_transforms_are_read():
    frames = [transform[1:3] for data in recorded(TF) for transform in read_transforms(data)]
    sent = [transform for data in recorded(TF) for transform in decode(data, TF).transforms]
    assert frames == [(transform.header.frame_id, transform.child_frame_id) for transform in sent]
    assert ("map", "base_link") in frames
