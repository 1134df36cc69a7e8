"""The examples in docs/images/library.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/images/library.md"


def blocks(heading, language="python"):
    (section,) = (part for part in PAGE.read_text("utf-8").split("\n## ") if part.startswith(heading))
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def run_examples(*headings, **names):
    for heading in headings:
        for block in blocks(heading):
            exec(block, names)  # noqa: S102
    return names
