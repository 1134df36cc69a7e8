"""`uncertainty-monitor play`."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uncertainty_monitor.cli.options import Node
from uncertainty_monitor.cli.terminal.lines import say
from uncertainty_monitor.errors import InputError

if TYPE_CHECKING:
    from uncertainty_monitor.bags.bag import Bag


def play(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 folder, or an .mcap or .db3 file.")],
    *,
    params: Annotated[
        Path | None, typer.Option(help="Play only what a monitor with these parameters reads, and wait for all of it.")
    ] = None,
    node: Node = "",
    rate: Annotated[float, typer.Option(help="Seconds of the bag for each real second.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait for subscribers before playing.")] = True,
) -> None:
    """Publish a bag over ROS 2, with /clock."""
    if not rate > 0:
        raise InputError(f"--rate is {rate}. Give a number above 0")
    if find_spec("rclpy") is None:
        raise InputError("play needs ROS 2. Source it first, or use replay, which needs none")
    from uncertainty_monitor.bags.bag import Bag
    from uncertainty_monitor.ros.session import ros_node
    from uncertainty_monitor.ros.tools.player import Player

    with suppress(KeyboardInterrupt), Bag(bag) as recording, ros_node("uncertainty_monitor_player", []) as ros:
        topics = _read_by_monitor(params, node, recording) if params else dict.fromkeys(recording.topics, False)
        player = Player(ros, recording, topics, say)
        if wait:
            say("waiting for subscribers")
            player.wait_for_subscribers([name for name, required in topics.items() if required])
        say(f"playing {bag}")
        player.play(rate)
        while loop:
            player.play(rate)
        say("; ".join(["end of the bag", *recording.damage]))


def _read_by_monitor(params: Path, node: str, bag: Bag) -> dict[str, bool]:
    """The bag's topics that the monitor reads, and whether each is required."""
    from uncertainty_monitor.config.params import load, resolve
    from uncertainty_monitor.wiring import Wiring

    topics = {resolve(name, node): topic.required for name, topic in Wiring(load(params, node)).topics.items()}
    if absent := [name for name, required in topics.items() if required and not bag.has(name)]:
        raise InputError(f"{bag.path}: no messages on {', '.join(absent)}. The bag's topics are: {bag.listing()}")
    return {name: required for name, required in topics.items() if bag.has(name)}
