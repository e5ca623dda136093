"""export."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json


def export(
    model: shared.Model,
    to: Annotated[Path, Option(metavar="BASE_PATH", help="The folder of numbered versions that is served.")],
    precision: Annotated[
        Literal["float32", "bfloat16"],
        Option(help="Of the backbone. Choose bfloat16 only for a server whose CPU or GPU has it."),
    ] = "float32",
    json: shared.Json = False,
) -> None:
    """Add the next SavedModel version for TF Serving."""
    from zslkeras.serving.versions import check_base_path

    check_base_path(to.expanduser())
    folder = zslkeras.load(model).export(to, precision)
    if json:
        print_json({"folder": str(folder), "version": int(folder.name), "precision": precision})
    else:
        print(f"Saved version {folder.name} in {folder}.")
