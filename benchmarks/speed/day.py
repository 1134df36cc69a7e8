"""Replay a simulated day, and give the time and peak memory of the whole command beside those of an hour.

The day is ten minutes of lidar and radar, with fog and a dropout, over and over under new stamps. It needs several
GB in the temporary folder, most of it for the output.
"""

from __future__ import annotations

import argparse
import json
import os
import struct
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from mcap.writer import Writer
from replay import command

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.params import dump
from uncertainty_monitor.offline.inject.injection import parse
from uncertainty_monitor.offline.simulate import LIDAR, RADAR, Scenario
from uncertainty_monitor.offline.simulate.scenario import EPOCH_NS, ODOMETRY_TOPIC
from uncertainty_monitor.wire import layout_of

LAP = 600
SCENARIO = Scenario(LAP, (LIDAR, RADAR), faults=(parse("lidar:silent@100+3"),), fog_from=300, fog_until=320)
#: Where a message holds the seconds of its stamp, and where the simulator's odometry holds its x.
SECONDS, X = struct.Struct("<4xi"), struct.Struct("<44xd")


def record(path: Path, laps: int) -> int:
    """Write a compressed MCAP file, and return how many messages it holds."""
    lap = [message for message in SCENARIO.messages(SCENARIO.world()) if message[1] < EPOCH_NS + LAP * SECOND]
    with path.open("wb") as file:
        writer, channels = Writer(file), {}
        writer.start("ros2")
        for topic, name in SCENARIO.types().items():
            schema = writer.register_schema(name, "ros2msg", layout_of(name).text.encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema)
        for later in range(0, laps * LAP, LAP):
            for topic, arrival, first in lap:
                data = first[:4] + struct.pack("<i", SECONDS.unpack_from(first)[0] + later) + first[SECONDS.size :]
                if topic == ODOMETRY_TOPIC:
                    x = X.unpack_from(data)[0] + SCENARIO.speed * later
                    data = data[: X.size - 8] + struct.pack("<d", x) + data[X.size :]
                writer.add_message(channels[topic], arrival + later * SECOND, data, arrival + later * SECOND)
        writer.finish()
    return laps * len(lap)


def measure(hours: float) -> None:
    """Print the figures of one drive."""
    with TemporaryDirectory() as name:
        bag, params, out = (Path(name, each) for each in ("drive.mcap", "params.yaml", "out"))
        messages = record(bag, max(round(hours * 3600 / LAP), 1))
        params.write_text(dump(SCENARIO.config()), "utf-8")
        start, before = time.perf_counter(), os.times()
        peak = command("replay", bag, "--params", params, "--out", out)
        taken, after = time.perf_counter() - start, os.times()
        worked = after.children_user + after.children_system - before.children_user - before.children_system
        drive = json.loads((out / "summary.json").read_text("utf-8"))["bags"][0]
        print(
            f"{drive['duration'] / 3600:5.1f} h, {messages} messages: {taken:.1f} s, {worked:.1f} s of CPU, "
            f"{peak:.0f} MB. {len(drive['mode_changes'])} mode changes, {drive['safe_stops']} stops, "
            f"a report of {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 24])
    for length in parser.parse_args().hours:
        measure(length)
