"""The commands that write a saved model anew: add-classes and export."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_result, say


def add_classes(
    model: shared.Model,
    out: Annotated[Path, Option(metavar="DIR", help="The new model's folder.")],
    classes: Annotated[
        Path | None, Option(metavar="TABLE", help="The new classes, with the columns of the model's table.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="NAME,...|FILE", help="Just their names, for a model that reads words.")
    ] = None,
    images: Annotated[
        Path | None, Option(metavar="DIR", help="A few photos of new classes, a folder each.")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Make a model that also names new classes, with no retraining."""
    from zslkeras.data.new_classes import read_new_classes
    from zslkeras.storage.model_file import ModelFile
    from zslkeras.storage.model_folder import refuse_taken

    refuse_taken(out)
    manifest = ModelFile.find(model).manifest
    words = bool(manifest.provenance.prompts)
    table, photos = read_new_classes(manifest.classes.table(), classes, names, images, None, words)
    extended = zslkeras.load(model).add_classes(classes, images, names=names, verbose=True)
    extended.save(out)
    if extended.network.scorer.learns_from_class_vectors:
        say(
            "This method trains on its unseen classes' vectors. A new fit with these rows would name them better."
        )
    total = len(extended.classes)
    result = {"folder": str(out), "added": table.names, "refined": list(photos), "classes": total}
    result["warnings"] = extended.report["warnings"]
    refined = f", {len(photos)} of them refined with photos" if photos else ""
    print_result(
        json, result, f"Added {len(table)} to {total - len(table)} classes{refined}. Saved in {out}."
    )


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
    result = {"folder": str(folder), "version": int(folder.name), "precision": precision}
    print_result(json, result, f"Saved version {folder.name} in {folder}.")
