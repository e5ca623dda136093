"""The commands that name images: predict and explain."""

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
    from zslkeras.data.writing import check_output, write_csv
    from zslkeras.evaluation.prediction import table_header, table_row
    from zslkeras.support.progress import ConsoleProgress, Progress

    files = find_images(images, say)
    if not any(file.exists() for file in files):
        raise InputError(f"{files[0]}: no such file or folder.")
    if csv and (csv.is_dir() or not csv.parent.is_dir()):
        raise InputError(f"Cannot write {csv}: give --csv a file in a folder that exists.")
    if csv:
        check_output(csv, "zslkeras predict", _holds_predictions)
    classifier = zslkeras.load(model)
    top, rows, failures = min(top, len(classifier.classes)), [], 0
    with (ConsoleProgress() if csv and not json else Progress()).steps("Predicting", len(files)) as advance:
        for prediction in classifier.iterate_predictions(files, top, only, precision):
            advance(1)
            if prediction.error:
                failures += 1
                say(prediction.error)
            if csv:
                rows.append(table_row(prediction, top))
            if json:
                print_json(prediction.to_json(), indent=None)
            elif not (csv or prediction.error):
                _print_ranking(prediction, bool(classifier.seen.any()))
    if csv:
        write_csv(csv, table_header(top), rows)
        say(f"Wrote {csv}.")
    if failures:
        raise InputError(f"{failures} of {len(files)} images could not be read.")


def _holds_predictions(file: Path) -> bool:
    """With any --top. A column that someone added makes the file theirs."""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        titles = text.readline(1 << 20).rstrip().split(",")
    from zslkeras.evaluation.prediction import table_header

    own = table_header(sum(title.startswith("class_") for title in titles))
    return titles[0] == "image" and titles[-1] == "error" and set(titles) <= set(own)


def _print_ranking(prediction: Prediction, has_sides: bool) -> None:
    verdict = f" {prediction.p_unseen:.0%} likely to be of an unseen class" if has_sides else ""
    if prediction.unknown:
        verdict = " UNKNOWN: like no class in the table. The nearest are"
    print(f"{prediction.image}:{verdict}")
    for name, chance in zip(prediction.classes, prediction.probabilities, strict=True):
        print(f"  {chance:6.1%}  {name}")


def explain(
    model: shared.Model,
    image: Annotated[Path, Argument(metavar="IMAGE", help="One image file.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FIGURE.png",
            help="Also .jpg, .svg or .pdf. [default: IMAGE's name with -explained.png; none with --json]",
        ),
    ] = None,
    top: Annotated[int, Option(metavar="K", min=1, max=50, help="How many classes to give.")] = 5,
    json: shared.Json = False,
) -> None:
    """Show why an image got its name: where the model looked, and which attributes decided."""
    from zslkeras.data.images import check_images
    from zslkeras.explain.figure_files import check_figure_path

    check_images([image])
    figure = out or (None if json else Path(f"{image.stem}-explained.png"))
    if figure:
        check_figure_path(figure, image)
    explanation = zslkeras.load(model).explain(image, top)
    if figure:
        explanation.save(figure)
        say(f"Wrote {figure}.")
    if json:
        print_json({**explanation.to_json(), "figure": figure and str(figure)}, indent=None)
    else:
        print(f"{explanation.headline}. {explanation.verdict}")
        print(f"Why not {explanation.runner_up}? {explanation.odds}")
        for bar in explanation.lead.bars():
            print(f"  {bar.weight:+6.2f}  {bar.label}")
