"""`uncertainty-monitor watch`."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from uncertainty_monitor.errors import InputError


def watch(
    monitor: Annotated[
        str, typer.Argument(help="The node's name, its namespace, or its status topic.")
    ] = "/uncertainty_monitor",
) -> None:
    """Show a running monitor's decisions and sources, until Ctrl-C."""
    if find_spec("rclpy") is None:
        raise InputError("watch needs ROS 2. Source it first")
    from uncertainty_monitor.cli.terminal.watch_view import show
    from uncertainty_monitor.ros.session import on_signal, ros_node
    from uncertainty_monitor.ros.tools.watch import follow

    on_signal(sys.exit)
    with ros_node(f"uncertainty_monitor_watch_{os.getpid()}", []) as node:
        show(monitor, follow(node, monitor))
