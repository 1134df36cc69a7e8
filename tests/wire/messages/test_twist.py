import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_typestore

from uncertainty_monitor.wire.messages.twist import TwistCodec, twist_types

STORE = get_typestore(Stores.ROS2_HUMBLE)
STAMPED, PLAIN = twist_types(stamped=True)
ZERO = (0.0,) * 6
velocities = st.tuples(*[st.floats(-50, 50)] * 6)


def serialized(velocity, frame=None, stamp=(7, 8)):
    types = {name.rpartition("/")[2]: kind for name, kind in STORE.types.items()}
    message = types["Twist"](types["Vector3"](*velocity[:3]), types["Vector3"](*velocity[3:]))
    if frame is not None:
        message = types["TwistStamped"](types["Header"](types["Time"](*stamp), frame), message)
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


@given(velocities, st.none() | st.text("abé_", max_size=20), st.floats(0.01, 1))
def test_all_components_are_scaled_together_so_curvature_and_header_are_kept(velocity, frame, share):
    codec, scaled = TwistCodec("base_link"), [share * part for part in velocity]
    kind = PLAIN if frame is None else STAMPED
    assert codec.read(kind, serialized(velocity, frame)) == velocity
    assert codec.write(kind, share) == serialized(scaled, frame)
    assert codec.write(PLAIN, share) == serialized(scaled, None)
    assert codec.write(kind, share, 3_000_000_004) == serialized(scaled, frame, (3, 4))


def test_zero_is_plain_zero_before_any_command_and_after_nan():
    codec = TwistCodec("base_link")
    assert codec.write(STAMPED, 0, 7_000_000_008) == serialized(ZERO, "base_link")
    codec.read(STAMPED, serialized((math.nan, -1.0, 0.0, 0.0, 0.0, math.inf), "odom"))
    assert codec.write(STAMPED, 0) == serialized(ZERO, "odom")


@pytest.mark.parametrize("frame", [None, "base_link"])
def test_a_short_or_foreign_message_is_malformed(frame):
    codec, data = TwistCodec(""), serialized((1.0,) * 6, frame)
    kind = PLAIN if frame is None else STAMPED
    assert not any(codec.read(kind, data[:size]) for size in range(len(data)))
    assert codec.read(kind, b"\0\7" + data[2:]) is None


@pytest.mark.parametrize("length", [3, 2**32 - 1])
def test_a_frame_of_the_wrong_length_is_malformed(length):
    data = serialized((1.0,) * 6, "base_link")
    assert TwistCodec("").read(STAMPED, data[:12] + struct.pack("<I", length) + data[16:]) is None
