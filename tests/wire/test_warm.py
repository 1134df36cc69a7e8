import subprocess
import sys
from pathlib import Path

SCRIPT = """
from numba.core.dispatcher import Dispatcher
from tests.wire.examples import *
from uncertainty_monitor import wire

def refuse(dispatcher, *arguments):
    raise SystemExit(f"{dispatcher} was compiled late")

wire.compile_now()
Dispatcher._compile_for_args = refuse
sent = [vision(("car", 1)), autoware(), flat(), depth((0, 0, 5))]
readers = [wire.ObjectReader(layout(message.__msgtype__), {"0": "car"}) for message in sent]
read = [reader.read(encode(message)) for reader, message in zip(readers, sent)]
objects = rows(*({"source": source} for source in range(-1, 3)))
for name in OBJECT_TYPES:
    wire.ObjectWriter(layout(name), readers).write(0, "map", False, objects, read)
for name in EGO_TYPES:
    wire.motion_reader(layout(name))(encode(build(name)))
for name in PLAN_TYPES:
    wire.plan_reader(layout(name))(encode(plan([(0, 0)], name)))
wire.read_transforms(encode(build(TF)))
wire.read_camera(encode(build(CAMERA, width=1, height=1, k=[1] * 9)))
"""


def test_no_message_waits_for_the_compiler_after_compile_now():
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=root, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
