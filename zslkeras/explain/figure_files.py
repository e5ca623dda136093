"""The files that a figure may be written to. This is checked before anything slow is loaded."""

from pathlib import Path
from typing import Any

from zslkeras.data.writing import check_output
from zslkeras.support.errors import InputError

_COMMAND = "zslkeras explain"
_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def check_figure_path(path: Path, image: str | Path | None) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(f"A figure needs a file that ends in {', '.join(_SUFFIXES)}. Received: {path}.")
    if image and path.resolve() == Path(image).resolve():
        raise InputError(f"The figure would replace the image, {image}. Give it another name.")
    check_output(path, _COMMAND, lambda file: _mark(file).encode() in file.read_bytes())


def marking(path: Path) -> dict[str, Any]:
    """The arguments with which `savefig` marks a figure as ours."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return {"pil_kwargs": {"comment": _mark(path)}}
    return {"metadata": {"Creator": _mark(path)}}


def _mark(path: Path) -> str:
    # With the suffix, a document that embeds a figure is not taken for one.
    return f"Drawn by {_COMMAND} as {path.suffix.lower()}"
