"""Compare the CPU time of BagWriter and of the mcap library's Writer, on the messages that a replay writes.

Both write uncompressed, indexed chunks of 4 MiB with CRCs. The time is that of all threads.
"""

from __future__ import annotations

import argparse
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mcap.writer import CompressionType, Writer
from replay import decode, simulate

from uncertainty_monitor.bags.bag import Bag, Message
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.config.params import load
from uncertainty_monitor.offline.replay.drive import layout_in
from uncertainty_monitor.offline.replay.job import Task, replay_one
from uncertainty_monitor.wire import Layout


def with_bag_writer(folder: Path, layouts: dict[str, Layout], messages: list[Message]) -> None:
    """Write the messages with BagWriter."""
    with BagWriter(folder) as writer:
        channels = {topic: writer.add_topic(topic, layout) for topic, layout in layouts.items()}
        for topic, arrival, data in messages:
            writer.write(channels[topic], arrival, data)


def with_mcap(folder: Path, layouts: dict[str, Layout], messages: list[Message]) -> None:
    """Write the messages with the library, and no metadata.yaml."""
    folder.mkdir()
    with (folder / "bag.mcap").open("wb") as file:
        writer, channels = Writer(file, chunk_size=2**22, compression=CompressionType.NONE), {}
        writer.start("ros2")
        for topic, layout in layouts.items():
            schema = writer.register_schema(layout.name, "ros2msg", layout.text.encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema)
        for topic, arrival, data in messages:
            writer.add_message(channels[topic], arrival, data, arrival)
        writer.finish()


def main() -> None:
    """Measure, and print the least time of each job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5, help="of the simulated drive")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        drive, params = simulate(Path(name, "drive"), 60 * options.minutes)
        out = Path(name, "out")
        replay = partial(replay_one, Task(drive, "drive", load(params, ""), None, "", (), out))
        replay()
        with Bag(out) as bag:
            layouts, messages = {topic: layout_in(bag, topic) for topic in bag.topics}, list(bag.messages(bag.topics))
        writers = [partial(write, out, layouts, messages) for write in (with_bag_writer, with_mcap)]
        times: dict[partial[object], list[float]] = {job: [] for job in (*writers, replay, partial(decode, drive))}
        for _ in range(options.rounds):
            for job, taken in times.items():
                shutil.rmtree(out, ignore_errors=True)
                start = time.process_time()
                job()
                taken.append(time.process_time() - start)
    ours, library, replaying, decoding = map(min, times.values())
    print(f"{len(messages)} messages, {sum(len(data) for *_, data in messages) / 1e6:.0f} MB")
    print(f"BagWriter          {ours:6.3f} s")
    print(f"mcap's Writer      {library:6.3f} s, {library / ours:.1f} times as long")
    print(f"replay             {replaying:6.3f} s, and {replaying + library - ours:.3f} s with mcap's Writer")
    print(f"rosbags, decoding  {decoding:6.3f} s, {decoding / replaying:.2f} times the replay", end="")
    print(f", and {decoding / (replaying + library - ours):.2f} times with mcap's Writer")


if __name__ == "__main__":
    main()
