"""The commands that write a saved model anew: add-classes and export."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_result, say
from zslkeras.support.errors import InputError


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
    from zslkeras.opening import open_model
    from zslkeras.storage.model_file import ModelFile
    from zslkeras.storage.model_folder import refuse_taken

    refuse_taken(out)
    manifest = (file := ModelFile.find(model)).manifest
    words = bool(manifest.provenance.prompts)
    table, photos = read_new_classes(manifest.classes.table(), classes, names, images, None, words)
    extended = open_model(file).add_classes(classes, images, names=names, verbose=True)
    extended.prepare_if_quick(extended.save(out))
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
    to: Annotated[
        Path,
        Option(metavar="PATH", help="The folder of numbered versions that is served, or a .tflite file."),
    ],
    format: Annotated[
        Literal["savedmodel", "litert"], Option(help="For TF Serving, or for phones and small boards.")
    ] = "savedmodel",
    precision: Annotated[
        Literal["auto", "float32", "bfloat16", "int8"],
        Option(
            help="Of the backbone. auto is float32 for a SavedModel, and the fit's own for LiteRT. Choose "
            "bfloat16 only for a server whose CPU or GPU has it."
        ),
    ] = "auto",
    json: shared.Json = False,
) -> None:
    """Add the next SavedModel version for TF Serving, or write one LiteRT file."""
    from zslkeras.opening import open_model
    from zslkeras.serving.litert.one_file import check_path
    from zslkeras.serving.versions import check_base_path
    from zslkeras.storage.model_file import LITERT_SUFFIX, ModelFile

    if format == "savedmodel" and to.suffix == LITERT_SUFFIX:
        raise InputError(f"To write {to}, add --format litert.")
    (check_path if format == "litert" else check_base_path)(to.expanduser())
    path = open_model(ModelFile.find(model), with_memory=False).export(to, precision, format)
    if format == "litert":
        size = path.stat().st_size
        print_result(json, {"file": str(path), "bytes": size}, f"Saved {path}, of {size / 1e6:.1f} MB.")
    else:
        precision = "float32" if precision == "auto" else precision
        result = {"folder": str(path), "version": int(path.name), "precision": precision}
        print_result(json, result, f"Saved version {path.name} in {path}.")
