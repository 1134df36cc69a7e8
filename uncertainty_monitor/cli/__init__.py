"""The `uncertainty-monitor` command. Each subcommand imports what it needs when it runs."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from uncertainty_monitor import __version__
from uncertainty_monitor.cli import calibrate, demo, importing, init, mine, play, replay, simulate, tune, watch
from uncertainty_monitor.cli.images import audit, distil, estimate, explain, metaseg, prepare, train_predictor
from uncertainty_monitor.cli.images.settings import WithInputSettings, WithSettings
from uncertainty_monitor.cli.terminal.lines import BAD_INPUT, SIGNALLED, SYSTEM_FAILURE, complain
from uncertainty_monitor.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (
    init.init,
    replay.replay,
    calibrate.calibrate,
    tune.tune,
    mine.mine,
    simulate.simulate,
    prepare.prepare,
    play.play,
    watch.watch,
    demo.demo,
):
    app.command()(_command)
app.command(cls=WithSettings)(estimate.estimate)
app.command(cls=WithSettings)(distil.distil)
app.command(cls=WithSettings)(train_predictor.train_predictor)
app.command(cls=WithSettings)(audit.audit)
app.command(cls=WithInputSettings)(explain.explain)
app.command(cls=WithSettings)(metaseg.metaseg)
app.add_typer(importing.app, name="import")


def _show_version(asked: bool) -> None:  # noqa: FBT001 (Typer passes it by position)
    if asked:
        typer.echo(f"uncertainty-monitor {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    *,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Check perception's output, and slow or stop the vehicle when it cannot be trusted."""


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Have SIGTERM and SIGHUP clean up as Ctrl-C does. One that is ignored, as under nohup, stays so."""
    fatal = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(SIGNALLED + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def main() -> None:
    """Run the command line. An error that the user can fix is one line, never a traceback."""
    try:
        with _exit_on_signals():
            app(prog_name="uncertainty-monitor")
    except InputError as error:
        complain(str(error))
        sys.exit(BAD_INPUT)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(SYSTEM_FAILURE)
