"""Sound messages to start from: filled ones of every type, images, and a short drive in every type."""

from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image
from rosbags.interfaces import Nodetype

from tests import story
from tests.fuzz.mutations import seed_of
from tests.wire import examples
from tests.wire.examples import CAMERA, FEATURED, FLAT, TF, VISION_2D, YOLO, _fill, build, decode, layout, objects_of
from uncertainty_monitor.estimate.images import COMPRESSED, FORMATS, RAW
from uncertainty_monitor.wire import ObjectReader, ObjectWriter
from uncertainty_monitor.wire.families import family_of

DRIVER = "uncertainty_monitor/msg/DriverState"
IMAGE_BOXES = [VISION_2D, FEATURED, YOLO, FLAT]
SOLID_BOXES = [name for name in examples.OBJECT_TYPES if name not in (VISION_2D, FEATURED)]
#: The types that each topic of the drive may have.
TYPES = {"/lidar": SOLID_BOXES, "/radar": SOLID_BOXES, "/camera": IMAGE_BOXES, "/ego": examples.EGO_TYPES}
TYPES |= {"/tf": [TF], "/tf_static": [TF], "/camera_info": [CAMERA], "/driver": [DRIVER], "/plan": examples.PLAN_TYPES}
_PIXEL_BYTES = {"rgb8": 3, "bgra8": 4, "mono16": 2, "rgb16": 6, "bayer_rggb8": 1, "bayer_gbrg16": 2, "uyvy": 2}


@cache
def filled(type_name):
    """Messages in which every field has something, and a few that make sense."""
    rng = np.random.default_rng(0)
    seeds = [seed_of(_fill((Nodetype.NAME, type_name), rng)) for _ in range(2 if type_name == FLAT else 8)]
    for topic, types in TYPES.items():
        seeds += [seed for _, seed in tape(topic, type_name)[:2]] if type_name in types else []
    if type_name == examples.VISION_3D:
        seeds += [seed_of(examples.depth(pose)) for pose in ((1, 0, 5), (0, 0, 0))]
    return seeds


@cache
def images():
    rng, seeds = np.random.default_rng(0), []
    for encoding, size in _PIXEL_BYTES.items():
        data = rng.integers(256, size=4 * 6 * size)
        seeds.append(build(RAW, height=4, width=6, encoding=encoding, step=6 * size, data=data))
    picture = Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6  # On its side.
    for kind in dict.fromkeys(FORMATS.values()):
        for mode in ("RGB", "L"):
            picture.convert(mode).save(file := BytesIO(), kind, exif=exif)
            text = kind.lower() if mode == "RGB" else f"bayer_rggb8; {kind.lower()} compressed"
            seeds.append(build(COMPRESSED, format=text, data=list(file.getvalue())))
    return [seed_of(message) for message in seeds]


@cache
def tape(topic, type_name):
    """The drive's messages on a topic, with their arrival times."""
    rng = np.random.default_rng(0)
    return [(now, seed_of(_as_type(topic, data, type_name, rng))) for now, name, data in _recorded() if name == topic]


@cache
def _recorded():
    """Two seconds on a bend, with a lidar on its mount, a radar that reports in the map, and a camera."""
    sent = []

    class Recorded(story.Drive):
        def send(self, topic, data):
            sent.append((self.now, topic, data))
            if topic == "/camera":
                sent.extend([(self.now, "/camera_info", story.camera_info(self.now)), (self.now, "/driver", data)])
                sent.append((self.now, "/plan", data))

    lidar = story.Sensor(frame="lidar", mount=(1.0, 0.0, 0.1), epistemic=0.1, aleatoric=0.1, variance=0.05)
    sensors = {"lidar": lidar, "radar": story.Sensor(frame="map", lag=0.06), "camera": story.camera(type_name=FLAT)}
    drive = Recorded(sensors)
    drive.yaw_rate = 0.02
    drive.add_traffic()
    drive.add_pedestrian(30, 0.5)
    drive.run(2)
    return sent


def _as_type(topic, data, type_name, rng):
    if topic == "/driver":
        return build(DRIVER, header=decode(data, FLAT).header, gaze=[1, 0, 0, 0, 0, 0])
    if topic == "/plan":
        ahead = examples.plan([(x, x * x / 1000) for x in range(0, 80, 10)], type_name)
        ahead.header.stamp = decode(data, FLAT).header.stamp
        return ahead
    if topic == "/ego":
        sent, paths = decode(data, "geometry_msgs/msg/TwistStamped"), family_of(type_name).fields
        figures = {paths["speed"]: sent.twist.linear.x, paths["yaw_rate"]: sent.twist.angular.z}
        return build(type_name, header=sent.header, **{path.replace(".", "__"): figures[path] for path in figures})
    if type_name in (TF, CAMERA, FLAT):
        return decode(data, type_name)
    found = ObjectReader(layout(FLAT)).read(data)
    found.rows["source"] = -1
    data = ObjectWriter(layout(type_name)).write(found.stamp, found.frame, found.in_image, found.rows)
    message = decode(data, type_name)
    if type_name != YOLO:  # These bring the paths, outlines and further classes that the writer has to copy.
        objects_of(message).extend(objects_of(_fill((Nodetype.NAME, type_name), rng))[:1])
    return message
