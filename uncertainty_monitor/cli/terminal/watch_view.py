"""What `watch` shows: a live panel on a terminal, and a line for each change in a pipe."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from uncertainty_monitor.cli.terminal.lines import MODE_STYLES, printable, say
from uncertainty_monitor.headline import duration, figures, headline, reset_advice
from uncertainty_monitor.status import Mode, Status

#: Seconds between redraws, and between lines that differ only in the wording of a cause or reason.
_REDRAW, _REWORD = 0.2, 1.0


def show(name: str, updates: Iterable[Status | str]) -> None:
    """Show statuses, or the reasons why there are none."""
    console = Console()
    if not console.is_terminal or console.is_dumb_terminal:
        _log(updates)
        return
    with Live(console=console, auto_refresh=False) as live:
        drawn = -math.inf
        for update in updates:
            if time.monotonic() - drawn >= _REDRAW:
                drawn = time.monotonic()
                live.update(panel(name, update), refresh=True)


def panel(name: str, update: Status | str) -> Panel:
    """The whole view. An old status is never shown as if it were current."""
    title = Text(printable(name))
    if isinstance(update, str):
        return Panel(Text(printable(update), MODE_STYLES[Mode.SAFE_STOP.name]), title=title, title_align="left")
    numbers = (Column(heading, justify="right") for heading in ("Trust", "Lag", "Invalid"))
    table = Table(Column("Source", overflow="fold"), *numbers, Column("State", overflow="fold"), box=box.SIMPLE_HEAD)
    for source in update.sources:
        well = "healthy, trusted" if source.name == update.trusted_source else "healthy"
        state = Text(well, "green") if source.healthy else Text(printable(source.reason), "red")
        lag = f"{1000 * source.lag:.0f} ms" if math.isfinite(source.lag) else ""
        table.add_row(Text(printable(source.name)), f"{source.trust:.2f}", lag, str(source.invalid), state)
    style = MODE_STYLES[update.mode.name]
    causes = (Text(f"- {printable(cause)}") for cause in update.causes)
    advice = [Text(printable(reset_advice(update)), "bold")] if reset_advice(update) else []
    top = Text.assemble((headline(update), style), f"  {duration(update)}")
    content = Group(top, Text(figures(update)), *causes, *advice, table)
    return Panel(content, title=title, title_align="left", border_style=style)


def _log(updates: Iterable[Status | str]) -> None:
    logged_state: object = None
    logged_words, logged_at = [""], -math.inf
    for update in updates:
        if isinstance(update, str):
            state: object = update
            start, words = [update], []
        else:
            state = headline(update), update.can_reset, [source.healthy for source in update.sources]
            start = [headline(update), duration(update), figures(update)]
            sources = (f"{source.name}: {source.reason or 'healthy'}" for source in update.sources)
            words = [*update.causes, reset_advice(update), *sources]
        if state != logged_state or (words != logged_words and time.monotonic() - logged_at >= _REWORD):
            logged_state, logged_words, logged_at = state, words, time.monotonic()
            say(" | ".join(filter(None, [time.strftime("%H:%M:%S"), *start, *words])))
