"""`uncertainty-monitor prepare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.terminal.lines import say
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.extras import how_to_install


def prepare(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX file, or a Hugging Face name or folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    *,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TENSOR", help="Drop from this tensor of an ONNX file, not before its last layers. Repeatable."
        ),
    ] = None,
    height: Annotated[int, typer.Option(min=0, max=8192, help="Pixels that a Hugging Face model is to take.")] = 0,
    width: Annotated[int, typer.Option(min=0, max=8192, help="Likewise.")] = 0,
    float16: Annotated[
        bool, typer.Option("--float16", help="Export a Hugging Face model in float16, for a GPU.")
    ] = False,
) -> None:
    """Write an ONNX file whose head the estimator can sample with dropout."""
    is_onnx = Path(model).suffix.lower() == ".onnx"
    if is_onnx and (height or width or float16):
        raise InputError("an ONNX file keeps its size and precision. Leave out --height, --width and --float16")
    if not is_onnx and at:
        raise InputError("--at names a tensor of an ONNX file. Leave it out for a Hugging Face model")
    if not is_onnx and not (height and width):
        raise InputError(
            "give --height and --width: the size that the model is to take, in the shape of the camera's image"
        )
    try:
        from uncertainty_monitor.estimate.onnx_prepare import add_dropout, check_destination, export
        from uncertainty_monitor.estimate.torch.network import from_hugging_face

        if is_onnx:
            info, sites = add_dropout(Path(model), out, at or ())
        else:
            check_destination(out)
            info, sites = export(from_hugging_face(model), out, (height, width), float16=float16), []
    except ImportError as missing:
        raise InputError(f"prepare needs two extras ({missing}). {how_to_install('estimate,onnx')}") from None
    for site in sites:
        say(f"Dropout at {site}")
    say(
        f"Layout {info.layout}"
        if info.layout
        else "It does not say what its outputs mean, so set the estimator's layout"
    )
    say(f"Wrote {out}")
