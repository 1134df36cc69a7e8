import io
import math

import pytest
from rich.console import Console

from uncertainty_monitor.cli import watch
from uncertainty_monitor.cli.terminal.watch_view import panel, show
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.status import Mode, SourceStatus, Status

ODD = "[/bold]\x1b[2J:smile:"
SOURCES = (
    SourceStatus("lidar", True, 0.9, "", 0.02, 0),
    SourceStatus(ODD, False, 0.0, f"{ODD} has no publisher", math.nan, 3),
)
STOP = Status(1, Mode.SAFE_STOP, True, True, 0.75, 0.0, "lidar", (ODD,), SOURCES, True, True, True)


def test_the_panel_shows_the_whole_status_and_its_text_stays_text():
    console = Console(file=io.StringIO(), width=160)
    console.print(panel(ODD, STOP))
    shown = console.file.getvalue()
    assert "SAFE_STOP, latched until reset, EMERGENCY, TAKE OVER, shadow" in shown
    assert all(words in shown for words in ("risk 0.75, limit 0.0 m/s", "healthy, trusted", "has no publisher"))
    assert shown.count(r"[/bold]\x1b[2J:smile:") == 4


@pytest.mark.parametrize(("metres", "words"), [(12.34, ", clear for 12.3 m"), (math.inf, ""), (math.nan, "")])
def test_the_clear_distance_is_shown_where_something_bounds_it(capsys, metres, words):
    show("monitor", [STOP._replace(clear_distance=metres)])
    assert f"limit 0.0 m/s{words} |" in capsys.readouterr().out


def test_a_pipe_gets_one_line_for_each_change(capsys):
    show("monitor", ["NO STATUS", "NO STATUS", STOP, STOP._replace(stamp=2), STOP._replace(mode=Mode.DEFENSIVE)])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split(" | ")[1].split(",")[0] for line in lines] == ["NO STATUS", "SAFE_STOP", "DEFENSIVE"]
    assert "\x1b" not in lines[1]


@pytest.mark.parametrize(
    ("changes", "advice"),
    [({"can_reset": True}, "reset will work now"), ({"reset_refusal": "refused until then"}, "refused until then")],
)
def test_both_views_say_how_long_the_mode_has_lasted_and_when_reset_will_work(capsys, changes, advice):
    status = STOP._replace(mode_since=10**9, stamp=76 * 10**9, **changes)
    show("monitor", [status])
    Console(width=160).print(panel("monitor", status))
    shown = capsys.readouterr().out
    assert (shown.count("for 0:01:15"), shown.count(advice)) == (2, 2)


def test_without_ros_it_says_so(monkeypatch):
    monkeypatch.setattr(watch, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="watch needs ROS 2"):
        watch.watch()
