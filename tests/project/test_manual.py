"""The manual points only at what is there."""

import re
from functools import cache
from pathlib import Path

import pytest
import typer

from uncertainty_monitor.cli import app

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCED = re.compile(r"^ *```\w*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def code(page):
    """Each line of a block, and each span in backticks."""
    blocks = "".join(FENCED.findall(page.read_text("utf-8"))).replace("\\\n", " ")
    return [line.partition(" # ")[0] for line in blocks.splitlines()] + re.findall(r"`([^`]+)`", prose(page))


def found(pattern, page):
    return {match for line in code(page) for match in re.findall(pattern, line)}


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r'(?:\]\(|src="|href=")(?!https?:)([^)"#]*)#?([^)"]*)', prose(page))
    return [((page.parent / path).resolve() if path else page.resolve(), anchor) for path, anchor in targets]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def command_line():
    return typer.main.get_command(app)


def unknown_words(line):
    """The subcommand or the options that the command line does not have."""
    command, words = command_line(), line.split()
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    known = {name for each in command.get_params(typer.Context(command)) for name in each.opts + each.secondary_opts}
    return [option for option in re.findall(r"(?<![\w-])--[\w-]+", line) if option not in known]


@cache
def names_of_tests():
    sources = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    return set(re.findall(r"def (test_\w+)", sources))


@each_page
def test_every_link_and_anchor_resolves(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [f"{path.name}#{anchor}" for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert {page.resolve() for page in PAGES if page != readme} - {path for path, _ in links(readme)} == set()


def test_the_manual_names_every_command():
    named = {word for page in PAGES for word in found(r"^(?:uncertainty-monitor )?([a-z][a-z-]*)\b", page)}
    assert set(command_line().commands) - named == set()


@each_page
def test_every_command_and_its_options_exist(page):
    lines = found(r"(?<![\w/-])uncertainty-monitor ([^|&;]*)", page)
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    assert found(r"^make ([a-z]+)", page) - set(targets) == set()


@each_page
def test_every_program_and_file_exists(page):
    paths = found(r"(?<![\w/.-])(?:benchmarks|launch|params|scripts|tests)/[\w/.-]*", page)
    paths |= {f"launch/{name}" for name in found(r"\w+\.launch\.py", page)}
    paths |= {
        f"uncertainty_monitor/ros/{job}/node.py" for job in found(r"ros2 run uncertainty_monitor (\w+)_node", page)
    }
    paths |= {f"{module.replace('.', '/')}.py" for module in found(r"-m (uncertainty_monitor[\w.]+)", page)}
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_every_test_that_is_named_exists(page):
    assert found(r"^test_\w+$", page) - names_of_tests() == set()
