"""What is fuzzed. Each function is one episode: it yields every mutated input just before it tries it.

Only the refusal that a reader or loader promises is caught. Anything else that is raised is a fault.
"""

import json
import math
import re
import struct
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from random import Random
from unittest.mock import patch

from tests.fuzz import seeds
from tests.fuzz.mutations import FINITE, altered, damaged, mutated, renumbered
from tests.wire.examples import BOX, CAMERA, EGO_TYPES, OBJECT_TYPES, PLAN_TYPES, TF, layout
from uncertainty_monitor import wire
from uncertainty_monitor.belief import model
from uncertainty_monitor.config import params
from uncertainty_monitor.config.limits import MAX_FIGURE
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.estimate import images
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.policy.monitor_faults import MonitorFaults
from uncertainty_monitor.wire.messages.twist import TwistCodec, twist_types

_MODEL = Path(__file__).parents[1] / "version_1.model.json"
_SOLID = {"sources.lidar.topic": "/lidar", "sources.radar.topic": "/radar", "ego.topic": "/ego"}
_CAMERA = {"sources.camera.topic": "/camera", "sources.camera.camera_info": "/camera_info"}
_RIGS = [
    _SOLID | _CAMERA | {"driver.topic": "/driver", "trajectory.topic": "/plan"},
    _SOLID | _CAMERA | {"arbitration.lead": "radar", "policy.latch": False},
    _SOLID | _CAMERA | {"arbitration.lead": "camera"},
    _SOLID | {"arbitration.method": "select"},
    _SOLID | {"model": str(_MODEL)},
    _CAMERA | {"ego.topic": "/ego"},
]
_YAML = [b"&a ", b"*a", b"!!binary ", b"? ", b"- ", b": ", b"\t", b"\n---\n", b"\xef\xbb\xbf", b"%YAML 9.9\n---\n"]
_YAML += [b"[" * 400 + b"]" * 400 + b" #", b"{a: " * 400 + b"}" * 400 + b" #"]
_YAML += [b'"\\U99999999"', b'"\\0"', b"|\n", b"{[a]: b}", b"9" * 5000 + b" #", b"/**", b"'", b"#"]


def objects(random, _folder):
    """A family's reader, and then the writer of its own family and of another."""
    name = random.choice(OBJECT_TYPES)
    reader, pool = wire.ObjectReader(layout(name), {"7": "car"}), seeds.filled(name)
    writers = [wire.ObjectWriter(layout(each), [reader]) for each in (name, random.choice(OBJECT_TYPES))]
    for _ in range(1000):
        yield (data := mutated(random.choice(pool), random.choice(pool), random))
        try:
            found = reader.read(data)
        except MalformedMessageError:
            continue
        rows, writer = found.rows[found.rows["defect"] == 0], random.choice(writers)
        rows["source"], rows["moved"] = 0, random.getrandbits(1)
        written = writer.write(0, random.choice((found.frame, "map")), found.in_image, rows, [found])
        assert len(_reader(writer.layout).read(written).rows) == len(rows), "the writer lost or added an object"


def vehicle(random, _folder):
    """The readers of motion, plans, transforms, cameras, the driver and commands."""
    readers = [(name, wire.motion_reader(layout(name))) for name in EGO_TYPES]
    readers += [(name, partial(_read_plan, wire.plan_reader(layout(name)))) for name in PLAN_TYPES]
    readers += [(TF, wire.read_transforms), (CAMERA, wire.read_camera), (seeds.DRIVER, wire.read_driver)] * 2
    codec = TwistCodec("")
    for name in twist_types(stamped=False):
        readers.append((name, lambda data, name=name: (codec.read(name, data), codec.write(name, 0.5, 1))))
    for name, read in readers:
        pool = seeds.filled(name)
        for _ in range(100):
            yield (data := mutated(random.choice(pool), random.choice(pool), random))
            with suppress(MalformedMessageError):
                read(data)


def pictures(random, _folder):
    """Raw and compressed images, and the files within the latter."""
    for _ in range(200):
        seed = random.choice(seeds.images())
        yield (data := mutated(seed, random.choice(seeds.images()), random))
        with suppress(images.FrameError):
            assert images.read_message(seed.type_name, data).pixels.shape[2] == 3
        if seed.type_name == images.COMPRESSED:
            with suppress(images.FrameError):
                images.read_file(data[seed.counts[-1][0] + 4 :])


def monitor(random, _folder):
    """A drive through the monitor, in which some topics are damaged: now and then, always, or always alike."""
    config = parse(random.choice(_RIGS))
    shares = {topic: random.choice((0, 0.1, 0.5, 1, 1)) for topic in seeds.TYPES}
    habits = {topic: random.choice(("numbers", "numbers", "alike", "any")) for topic in seeds.TYPES}
    habit = random.getrandbits(32)

    def spoil(topic, seed):
        if random.random() >= shares[topic]:
            return seed.data
        if habits[topic] == "any":
            return mutated(seed, seed, random)
        return renumbered(seed, Random(f"{habit}{topic}") if habits[topic] == "alike" else random)  # noqa: S311

    yield from _drive(config, model.load(config), random, spoil)


def models(random, folder):
    """Model files. One that loads is driven with."""
    config, sound = parse(_SOLID | {"model": "model.json"}, folder), _MODEL.read_bytes()
    tree = json.loads(sound)
    for _ in range(20):
        yield (data := _either(json.dumps(altered(tree, random)).encode(), damaged(sound, sound, random), random))
        Path(config.model).write_bytes(data)
        try:
            fitted = model.load(config)
        except InputError:
            continue
        yield from _drive(config, fitted, random)


def parameters(random, folder):
    """Parameter files. One that loads is written out again, and driven with."""
    path, defaults = folder / "parameters.yaml", dict(_leaves(parse(_RIGS[0]).model_dump(mode="json")))
    for _ in range(20):
        name, value = random.choice(sorted(defaults.items()))
        odd = random.choice(FINITE) if isinstance(value, float) else altered(value, random)
        data = _parameter_file(_RIGS[0] | {name: _either(odd, altered(value, random), random)})
        if random.random() < 0.5:
            at = random.choice([0, random.randrange(len(data)), *(end.end() for end in re.finditer(rb": |\n *", data))])
            data = _either(data[:at] + random.choice(_YAML) + data[at:], damaged(data, data, random), random)
        yield data
        path.write_bytes(data)
        with suppress(InputError):
            config = params.load(path)
            params.dump(config).encode()
            yield from _drive(config, model.load(config), random)


def weights(random, folder):
    """The safetensors files of the three small models."""
    import torch  # noqa: PLC0415 (the other targets need no torch)

    from uncertainty_monitor.estimate.distillation import student  # noqa: PLC0415
    from uncertainty_monitor.estimate.failure import predictor  # noqa: PLC0415
    from uncertainty_monitor.estimate.segmentation import metaseg  # noqa: PLC0415
    from uncertainty_monitor.estimate.torch.weights import save  # noqa: PLC0415

    subject = student.TrainedFor(*student.TrainedFor._fields)
    shapes = (3,), (3,), (2, 3), (2,), (student.OUTPUTS, 2), (student.OUTPUTS,)
    pupil = dict(zip(student.Student._fields, map(torch.ones, shapes), strict=True))
    for module, tensors, facts, arguments in (
        (predictor, predictor.Predictor().state_dict(), {}, ()),
        (metaseg, metaseg.MetaSeg(2).state_dict(), {"components": [1]}, ({}, [1], 2)),
        (student, pupil, subject._asdict(), (subject, torch.device("cpu"))),
    ):
        (path := folder / "weights.safetensors").unlink(missing_ok=True)
        save(path, module.KIND, {name: torch.ones_like(each) for name, each in tensors.items()}, facts)
        sound = path.read_bytes()
        end = 8 + struct.unpack_from("<Q", sound)[0]
        for _ in range(20):
            header = json.loads(sound[8:end])
            if random.random() < 0.3:
                _retype(header[random.choice(sorted(tensors))], random)
            elif random.random() < 0.3:
                header["__metadata__"]["facts"] = _either(json.dumps(altered(facts, random)), "[" * 9999, random)
            else:
                header = altered(header, random)
            text = json.dumps(header).encode()
            data = _either(struct.pack("<Q", len(text)) + text + sound[end:], damaged(sound, sound, random), random)
            yield data
            path.write_bytes(data)
            with suppress(InputError):
                module.load(path, *arguments)


class _Checked:
    """An outlet that takes only what a planner could act on. A selected message goes out as it came."""

    def __init__(self, config):
        self.fused = config.arbitration.method == "fuse"

    def objects(self, written, data, _now):
        rows = _reader(written).read(data).rows
        assert not self.fused or math.isfinite(sum(map(sum, rows[BOX].tolist()))), "a fused object is not finite"

    def status(self, status):
        assert 0 <= status.risk <= 1, "the risk is no probability"
        assert status.speed_limit >= 0, "the limit is no speed"
        assert all(0 <= source.trust <= 1 for source in status.sources), "a trust is no share"
        wire.encode_status(status)

    def diagnostics(self, status):
        wire.encode_diagnostics(status, "monitor")


def _drive(config, fitted, random, spoil=lambda _, seed: seed.data):
    types = {topic: random.choice(names) for topic, names in seeds.TYPES.items()}
    if config.arbitration.method == "select":
        types["/radar"] = types["/lidar"]
    subject = Monitor(config, _Checked(config), fitted)
    handlers = {name: subject.connect(name, layout(types[name])) for name, *_ in subject.topics if name in types}
    events = sorted((now, topic, seed) for topic in handlers for now, seed in seeds.tape(topic, types[topic]))
    # The monitor outlives its own exceptions. Here they must not pass unseen.
    with patch.object(MonitorFaults, "raised", _raise):
        subject.tick(events[0][0])
        for now, topic, seed in events:
            while subject.due <= now:
                subject.tick(subject.due)
            if (data := spoil(topic, seed)) != seed.data:
                yield data
            handlers[topic](data, now)


def _read_plan(read, data):
    assert (abs(read(data).points) <= MAX_FIGURE).all(), "a point of a plan is not finite"


def _raise(_run, error, _now):
    raise error


_reader = cache(wire.ObjectReader)


def _either(aimed, blind, random):
    return aimed if random.random() < 0.7 else blind


def _leaves(tree, prefix=""):
    for name, value in tree.items():
        yield from _leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def _parameter_file(values):
    lines = [f"    {name}: {json.dumps(value)}\n" for name, value in values.items()]
    return "".join(["uncertainty_monitor:\n  ros__parameters:\n", *lines]).encode()


def _retype(tensor, random):
    """The same bytes as numbers of another type."""
    sizes = {"I32": 1, "U32": 1, "F16": 2, "BF16": 2, "U16": 2, "BOOL": 4, "F8_E4M3": 4, "F8_E8M0": 4, "F4": 8}
    tensor["dtype"], factor = random.choice(sorted(sizes.items()))
    tensor["shape"] = [*tensor["shape"][:-1], factor * math.prod(tensor["shape"][-1:])]


TARGETS = {each.__name__: each for each in (objects, vehicle, pictures, monitor, models, parameters, weights)}
