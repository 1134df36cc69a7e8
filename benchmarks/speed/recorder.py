"""Whether recorder_node keeps up with raw 1080p images at 30 Hz over DDS, and in how much memory.

Run as: scripts/with-ros python benchmarks/speed/recorder.py [--seconds N] [--folder DIR] [--large-segment]

The ring fills first. Then the trigger service is called each second, so every image from there on must reach the disk.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.clips.clip import CAUSE
from uncertainty_monitor.clips.settings import NODE, RecorderSettings
from uncertainty_monitor.ros.isolation import private_domain
from uncertainty_monitor.ros.session import ros_node

RATE, WIDTH, HEIGHT, FILLING = 30, 1920, 1080, 5
#: Each image carries its number as its stamp's seconds, which lie at this offset.
NUMBER, OFFSET = struct.Struct("<i"), 4
#: Fast DDS's own segment of shared memory holds a twelfth of an image, so a subscriber that is slow to wake loses one.
LARGE_SEGMENT = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>large</transport_id><type>SHM</type>
    <segment_size>67108864</segment_size><port_queue_capacity>4096</port_queue_capacity>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="large" is_default_profile="true"><rtps>
    <userTransports><transport_id>large</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
  </rtps></participant>
</profiles>"""


def megabytes(process: subprocess.Popen[bytes], field: str) -> float:
    """One of a process's memory figures."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text("utf-8"))[0]) * 1024 / 1e6


def feed(recorder: subprocess.Popen[bytes], seconds: int) -> None:
    """Publish the images, and print the rate that was reached and the recorder's memory."""
    image = Image(width=WIDTH, height=HEIGHT, encoding="rgb8", step=3 * WIDTH)
    image.data.frombytes(np.random.default_rng(0).bytes(3 * WIDTH * HEIGHT))
    data = bytearray(serialize_message(image))
    with ros_node("camera", []) as node:
        camera, trigger = node.create_publisher(Image, "/image", 10), node.create_client(Trigger, f"/{NODE}/trigger")
        while not (camera.get_subscription_count() and trigger.service_is_ready()):
            if recorder.poll() is not None:
                raise SystemExit("recorder_node has ended")
            time.sleep(0.1)
        idle, began, count = megabytes(recorder, "VmRSS"), time.monotonic(), (FILLING + seconds) * RATE
        for number in range(count):
            time.sleep(max(began + number / RATE - time.monotonic(), 0))
            NUMBER.pack_into(data, OFFSET, number)
            camera.publish(bytes(data))
            if number >= FILLING * RATE and number % RATE == 0:
                trigger.call_async(Trigger.Request())
        print(f"sent {count} images at {count / (time.monotonic() - began):.1f} Hz")
        time.sleep(1)
        print(f"memory: {idle:.0f} MB idle, {megabytes(recorder, 'VmHWM'):.0f} MB at most")


def main() -> None:
    """Record, and count the images in the clips."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of recording, at 187 MB each")
    parser.add_argument("--folder", type=Path, help="on the disk to try")
    parser.add_argument("--large-segment", action="store_true", help="give Fast DDS 64 MB of shared memory")
    given = parser.parse_args()
    with private_domain(), TemporaryDirectory(dir=given.folder) as folder:
        if given.large_segment:
            (profile := Path(folder, "profile.xml")).write_text(LARGE_SEGMENT, "utf-8")
            os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(profile)
        settings = f"folder:={folder}", "topics:=[/image]", "sources.lidar.topic:=/lidar"
        options = [word for setting in settings for word in ("-p", setting)]
        with subprocess.Popen(["recorder_node", "--ros-args", "--log-level", "error", *options]) as recorder:
            try:
                feed(recorder, given.seconds)
            finally:
                recorder.send_signal(signal.SIGINT)
        numbers: set[int] = set()
        for clip in sorted(Path(folder).glob("*Z")):
            cause = json.loads((clip / CAUSE).read_bytes())
            print(clip.name, *(f"{key}: {cause[key]}" for key in ("seconds", "lost", "dropped", "shortened")), sep="  ")
            with Bag(clip) as bag:
                numbers.update(NUMBER.unpack_from(data, OFFSET)[0] for _, _, data in bag.messages(["/image"]))
    wanted = range(round((FILLING - RecorderSettings().before) * RATE) + 1, (FILLING + given.seconds) * RATE)
    print(f"recorded {len(numbers.intersection(wanted))} of the {len(wanted)} images that were due")


if __name__ == "__main__":
    main()
