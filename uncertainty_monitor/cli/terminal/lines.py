"""Lines for the terminal. Escape sequences in text from bags and parameter files are neutralised."""

from __future__ import annotations

from collections.abc import Sequence

import typer

#: Exit statuses.
SYSTEM_FAILURE, BAD_INPUT = 1, 2
#: Added to a signal's number, as a shell does.
SIGNALLED = 128
#: Rich's style for each mode.
MODE_STYLES = {"NOMINAL": "green", "DEFENSIVE": "yellow", "SAFE_STOP": "bold red"}


def printable(text: str) -> str:
    """The text on one line, with no escape sequences."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def say(text: str) -> None:
    """One line of output."""
    typer.echo(printable(text))


def complain(text: str) -> None:
    """One line on standard error."""
    typer.echo(f"error: {printable(text)}", err=True)


def fail_on(failures: Sequence[str]) -> None:
    """Report the bags that were skipped, and exit with an error if there were any."""
    for failure in failures:
        complain(failure)
    if failures:
        raise typer.Exit(BAD_INPUT)


def warn(text: str) -> None:
    """One line on standard error, after which the command continues."""
    typer.echo(f"warning: {printable(text)}", err=True)
