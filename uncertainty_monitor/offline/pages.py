"""HTML pages, from the templates beside this file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from uncertainty_monitor.config.params import literal
from uncertainty_monitor.files.checksum import XML_COMMENT, append_checksum


def write_page(path: Path, template: str, context: Mapping[str, Any], **more: Any) -> None:
    """Fill in a page's template, which is in the folder of the same name. Values are HTML-escaped."""
    pages = Environment(
        loader=PackageLoader("uncertainty_monitor.offline"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["literal"] = literal
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # A path may hold bytes that are not text.
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(pages.get_template(f"{template.partition('.')[0]}/{template}").stream(context, **more))
    append_checksum(path, XML_COMMENT)
