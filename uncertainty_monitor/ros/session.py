"""Starts and ends rclpy, checks what a node is started with, and finds the classes of its messages."""

from __future__ import annotations

import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from tempfile import TemporaryFile
from typing import Any

import rclpy
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.logging import get_logging_directory
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_topic_name import validate_topic_name

from uncertainty_monitor.config import params
from uncertainty_monitor.errors import InputError


@contextmanager
def ros_node(name: str, arguments: Sequence[str]) -> Iterator[Node]:
    """A node that outlives SIGINT and SIGTERM, since rclpy's own handlers would end it before its last message."""
    # ROS would refuse to start without its log file.
    no_log_file = _log_folder_fault()
    if no_log_file:
        arguments = [*arguments, "--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
        node = Node(name)
    except (RuntimeError, ParameterException) as error:
        # rcl gives the wrong line for a bad file, and seldom the cause.
        if refused := re.search(r"Couldn't parse params file: '--params-file (.+?)'\. Error", str(error)):
            params.check(refused[1])
        # rcl's errors run over several lines, and name the places in its own source that raised them.
        detail = re.sub(r",? at \S+\.c(pp)?:\d+", "", " ".join(str(error).split()))
        raise InputError(f"ROS refused the arguments or the parameter file: {detail}") from None
    if no_log_file:
        node.get_logger().warning(f"no log file is kept: {no_log_file}. Set ROS_LOG_DIR to a writable folder")
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


def run_node(program: str, name: str, body: Callable[[Node], None]) -> int:
    """Run `body` on a node made from the command line, and return the exit status. An InputError is one line."""
    on_signal(sys.exit)
    try:
        with ros_node(name, sys.argv) as node:
            body(node)
    except InputError as error:
        sys.stderr.write(f"{program}: {error}\n")
        return 1
    return 0


def on_signal(action: Callable[[], object]) -> None:
    """Have SIGINT and SIGTERM do this."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def resolved_topic(node: Node, name: str) -> str:
    """A topic's full name, after the node's namespace and remappings."""
    try:
        validate_topic_name(name)
        return str(node.resolve_topic_name(name))
    except (NameValidationException, RuntimeError):
        raise InputError(f"{name!r} is not a topic name. Use letters, digits, _ and /") from None


def _log_folder_fault() -> str | None:
    """Why ROS could not make a log file, if it could not."""
    try:
        folder = get_logging_directory()
    except RuntimeError:
        return "there is no home folder"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"{folder}: {error.strerror}"
    return None


def message_class(type_name: str) -> Any:
    """The class of a type such as "vision_msgs/msg/Detection3DArray", which rclpy needs even for raw bytes."""
    module, _, name = type_name.replace("/", ".").rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError):
        package = type_name.partition("/")[0]
        raise InputError(f"{type_name} is not installed. Source a workspace that has {package}") from None
