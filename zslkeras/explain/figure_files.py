"""The files that a figure may be written to. This is checked before anything slow is loaded."""

from pathlib import Path

from zslkeras.support.errors import InputError

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def check_figure_path(path: Path, image: str | Path | None) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(f"A figure needs a file that ends in {', '.join(_SUFFIXES)}. Received: {path}.")
    if image and path.resolve() == Path(image).resolve():
        raise InputError(f"The figure would replace the image, {image}. Give it another name.")
