"""predict and add-classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, say
from zslkeras.support.errors import InputError

if TYPE_CHECKING:
    from zslkeras.evaluation.prediction import Prediction


def predict(
    model: shared.Model,
    images: Annotated[
        list[Path], Argument(metavar="IMAGE_OR_FOLDER...", help="Folders are read at any depth.")
    ],
    top: Annotated[int, Option(metavar="K", min=1, help="How many classes to give.")] = 5,
    only: Annotated[
        Literal["seen", "unseen"] | None, Option(help="Choose among these classes alone.")
    ] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write a spreadsheet in place of the list.")
    ] = None,
    precision: Annotated[
        Literal["float32", "bfloat16", "int8"],
        Option(help="float32 matches the SavedModel; int8 is the quickest for many images on a CPU."),
    ] = "float32",
    json: shared.Json = False,
) -> None:
    """Name images. Unreadable ones are reported and passed over."""
    from zslkeras.data.images import find_images
    from zslkeras.data.writing import write_csv
    from zslkeras.support.progress import ConsoleProgress, Progress

    files = find_images(images)
    if not any(file.exists() for file in files):
        raise InputError(f"{files[0]}: no such file or folder.")
    if csv and (csv.is_dir() or not csv.parent.is_dir()):
        raise InputError(f"Cannot write {csv}: give --csv a file in a folder that exists.")
    classifier = zslkeras.load(model)
    top, rows, failures = min(top, len(classifier.classes)), [], 0
    with (ConsoleProgress() if csv and not json else Progress()).steps("Predicting", len(files)) as advance:
        for prediction in classifier.iterate_predictions(files, top, only, precision):
            advance(1)
            if prediction.error:
                failures += 1
                say(prediction.error)
            if csv:
                rows.append(_row(prediction, top))
            if json:
                print_json(prediction.to_json(), indent=None)
            elif not (csv or prediction.error):
                print(_lines(prediction))
    if csv:
        ranks = [f"{name}_{rank}" for rank in range(1, top + 1) for name in ("class", "probability")]
        write_csv(csv, ["image", *ranks, "p_unseen", "unknown", "error"], rows)
        say(f"Wrote {csv}.")
    if failures:
        raise InputError(f"{failures} of {len(files)} images could not be read.")


def _row(prediction: Prediction, top: int) -> list[object]:
    pairs = zip(prediction.classes, prediction.probabilities, strict=True)
    ranked = [cell for name, probability in pairs for cell in (name, round(probability, 6))]
    p_unseen = prediction.p_unseen and round(prediction.p_unseen, 6)
    return [
        prediction.image,
        *ranked,
        *[""] * (2 * top - len(ranked)),
        p_unseen,
        prediction.unknown,
        prediction.error,
    ]


def _lines(prediction: Prediction) -> str:
    verdict = (
        "UNKNOWN: like no class in the table. The nearest are"
        if prediction.unknown
        else f"{prediction.p_unseen:.0%} likely to be of an unseen class"
    )
    pairs = zip(prediction.classes, prediction.probabilities, strict=True)
    return "\n".join(
        [f"{prediction.image}: {verdict}", *(f"  {chance:6.1%}  {name}" for name, chance in pairs)]
    )


def add_classes(
    model: shared.Model,
    classes: Annotated[
        Path, Option(metavar="TABLE", help="The new classes, with the columns of the model's table.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The new model's folder.")],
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
    table, photos = read_new_classes(ModelFile.find(model).manifest.classes.encoding, classes, images)
    extended = zslkeras.load(model).add_classes(table, images)
    extended.save(out)
    if extended.network.scorer.learns_from_class_vectors:
        say(
            "This method trains on its unseen classes' vectors. A new fit with these rows would name them better."
        )
    if json:
        print_json(
            {
                "folder": str(out),
                "added": table.names,
                "refined": list(photos),
                "classes": len(extended.classes),
            }
        )
    else:
        refined = f", {len(photos)} of them refined with photos" if photos else ""
        print(f"Added {len(table)} to {len(extended.classes) - len(table)} classes{refined}. Saved in {out}.")
