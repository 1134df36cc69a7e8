"""Jobs for BatchRunner, in a module that a new process loads at once."""

import os
import signal

from uncertainty_monitor.errors import InputError


def obey(order):
    if order == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "refuse":
        raise InputError("refused")
    if order == "raise":
        raise KeyError(order)
    if order == "hang":
        signal.pause()
    return os.getpid() if order == "pid" else order
