"""Adapters that turn the status into each stack's commands. They hold no decisions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from rclpy.node import Node

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.stacks.autoware.output import AutowareOutput
from uncertainty_monitor.ros.stacks.command import Command
from uncertainty_monitor.ros.stacks.nav2 import Nav2Output
from uncertainty_monitor.ros.stacks.twist import TwistOutput
from uncertainty_monitor.status import Status


class Stack(Protocol):
    """One of `outputs`."""

    #: Each must have a subscriber, and its last message must get out before the node ends.
    commands: Sequence[Command]

    def command(self, status: Status) -> None:
        """Take each status, stamped with ROS time."""

    def follow_graph(self) -> None:
        """Take the types that the other nodes use."""


def stacks_for(config: Config, node: Node, inbox: Inbox) -> list[Stack]:
    """The configured adapters. In shadow mode only the gate is left, since commands must still get through it."""
    stacks: list[Stack] = []
    if "autoware" in config.outputs and not config.shadow:
        stacks.append(AutowareOutput(node, config, inbox))
    if "nav2" in config.outputs and not config.shadow:
        stacks.append(Nav2Output(node, config))
    if "twist" in config.outputs:
        stacks.append(TwistOutput(node, config, inbox))
    return stacks
