"""Expectations checked against a replayed drive, and the verdicts as JUnit XML."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias
from xml.etree import ElementTree as ET

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.checksum import XML_COMMENT, append_checksum
from uncertainty_monitor.offline.replay.expect import ERROR_KEYS, Expectations, FaultDetection, ModeWindow
from uncertainty_monitor.offline.replay.output import GENERATOR
from uncertainty_monitor.offline.replay.timeline import NOT_READY

#: A bag's entry in summary.json.
Drive: TypeAlias = Mapping[str, Any]
#: Says whether an expectation held and what was found. InputError if the drive cannot tell.
_Check: TypeAlias = Callable[[Drive], tuple[bool, str]]


class Verdict(NamedTuple):
    """One expectation on one bag. An error is one that could not be checked."""

    bag: str
    name: str
    verdict: Literal["held", "broken", "error"]
    detail: str

    def __str__(self) -> str:
        return (
            f"{self.bag}: {self.name} {'cannot be checked' if self.verdict == 'error' else self.verdict}: {self.detail}"
        )


def evaluate(entries: Sequence[Expectations], bag: str, drive: Drive | InputError) -> Iterator[Verdict]:
    """The verdicts of the entries that are for this bag."""
    for entry in (entry for entry in entries if not entry.bags or bag in entry.bags):
        for name, check in _checks(entry):
            try:
                held, detail = check(_whole(drive))
            except InputError as error:
                yield Verdict(bag, name, "error", str(error))
            else:
                yield Verdict(bag, name, "held" if held else "broken", detail)


def _whole(drive: Drive | InputError) -> Drive:
    if isinstance(drive, InputError):
        raise drive
    if drive["partial"]:
        raise InputError(f"the bag is partial: {'; '.join(drive['damage'])}")
    return drive


def _checks(entry: Expectations) -> Iterator[tuple[str, _Check]]:
    if entry.min_availability is not None:
        yield f"min_availability {entry.min_availability:g}", partial(_available, entry.min_availability)
    counts: dict[str, Callable[[Drive], int]] = {
        "max_safe_stops": lambda drive: int(drive["safe_stops"]),
        "max_interventions": _interventions,
        **{key: partial(_errors, figure) for key, figure in ERROR_KEYS.items()},
    }
    for key, count in counts.items():
        if (most := getattr(entry, key)) is not None:
            yield f"{key} {most}", partial(_at_most, most, count)
    for verb, windows, check in (("stays", entry.stays, _stays), ("reaches", entry.reaches, _reaches)):
        for window in windows:
            yield f"{verb} {window.mode} from {window.start:g} to {window.end:g} s", partial(check, window)
    for each in entry.unhealthy:
        yield f"{each.source} unhealthy within {each.within:g} s after {each.after:g} s", partial(_detected, each)


def _available(least: float, drive: Drive) -> tuple[bool, str]:
    """By distance, as `tune` counts it. A drive that covers none is judged by time."""
    for measure in ("distance", "time"):
        if (share := drive[f"{measure}_share"]["NOMINAL"]) is not None:
            return share >= least, f"NOMINAL for {share:.3%} of the {measure}"
    raise InputError("the drive lasts no time")


def _at_most(most: int, count: Callable[[Drive], int], drive: Drive) -> tuple[bool, str]:
    if not drive["became_ready"]:
        raise InputError("the monitor never became ready, so nothing was counted")
    return count(drive) <= most, f"counted {count(drive)}"


def _interventions(drive: Drive) -> int:
    """Each time that the mode leaves NOMINAL, and a stop before it has ever been that."""
    states = [state for _, state in _states(drive)]
    start = states[: states.index("NOMINAL")] if "NOMINAL" in states else states
    stuck = "SAFE_STOP" in start or "NOMINAL" not in states
    return stuck + sum(before == "NOMINAL" != after for before, after in pairwise(states))


def _errors(figure: str, drive: Drive) -> int:
    if not drive["truth"]["frames"]:
        raise InputError("no frame was compared with the labels")
    return int(drive["truth"][figure])


def _stays(window: ModeWindow, drive: Drive) -> tuple[bool, str]:
    states = _during(window, drive)
    return all(state == window.mode for _, state in states), _told(states)


def _reaches(window: ModeWindow, drive: Drive) -> tuple[bool, str]:
    states = _during(window, drive)
    return any(state == window.mode for _, state in states), _told(states)


def _detected(wanted: FaultDetection, drive: Drive) -> tuple[bool, str]:
    _check_covered(wanted.after + wanted.within, drive)
    for outage in drive["sources"][wanted.source]["outages"]:
        if (delay := outage["start"] - wanted.after) >= 0 and outage["start"] > 0:
            return round(delay, 6) <= wanted.within, f"after {delay:.2f} s: {outage['reason']}"
        if outage["end"] is None or outage["end"] > wanted.after:
            raise InputError(f"it was unhealthy already, from {outage['start']:.2f} s: {outage['reason']}")
    return False, "it stayed healthy"


def _states(drive: Drive) -> list[tuple[float, str]]:
    return [(change["time"], change["mode"] if change["ready"] else NOT_READY) for change in drive["mode_changes"]]


def _during(window: ModeWindow, drive: Drive) -> list[tuple[float, str]]:
    """The state at the window's start, and each change in it."""
    _check_covered(window.end, drive)
    states = [change for change in _states(drive) if change[0] <= window.end]
    return states[sum(time <= window.start for time, _ in states) - 1 :]


def _check_covered(end: float, drive: Drive) -> None:
    if end > drive["duration"]:
        raise InputError(f"the drive ends at {drive['duration']:.3f} s")


def _told(states: list[tuple[float, str]], most: int = 5) -> str:
    return ", ".join(f"{state} from {time:.2f} s" for time, state in states[:most]) + (
        ", …" if len(states) > most else ""
    )


def write_junit(path: Path, verdicts: Sequence[Verdict], injected: Sequence[str]) -> None:
    """A suite for each bag, and a case for each expectation."""
    root = ET.Element("testsuites", {"name": GENERATOR} | _tally(verdicts))
    for bag, group in groupby(verdicts, key=lambda verdict: _xml_text(verdict.bag)):
        cases = list(group)
        suite = ET.SubElement(root, "testsuite", {"name": bag} | _tally(cases))
        properties = ET.SubElement(suite, "properties")
        ET.SubElement(properties, "property", name="injected", value=_xml_text(" ".join(injected) or "nothing"))
        for _, name, verdict, detail in cases:
            case = ET.SubElement(suite, "testcase", classname=bag, name=_xml_text(name))
            if verdict == "held":
                ET.SubElement(case, "system-out").text = _xml_text(detail)
            else:
                ET.SubElement(case, "failure" if verdict == "broken" else "error", message=_xml_text(detail))
    ET.indent(root)
    ET.ElementTree(root).write(path, "utf-8", xml_declaration=True)
    append_checksum(path, XML_COMMENT)


def _tally(verdicts: Sequence[Verdict]) -> dict[str, str]:
    words = [each.verdict for each in verdicts]
    return {"tests": str(len(words)), "failures": str(words.count("broken")), "errors": str(words.count("error"))}


def _xml_text(text: str) -> str:
    """XML has no way to hold control characters."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
