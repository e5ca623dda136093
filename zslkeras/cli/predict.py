"""The commands that name images: predict and explain."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, say
from zslkeras.support.errors import InputError

if TYPE_CHECKING:
    from zslkeras.evaluation.prediction import Prediction


def predict(
    model: shared.Predictor,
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
        Literal["auto", "float32", "bfloat16", "int8"],
        Option(help="auto is the fit's own. float32 matches the SavedModel."),
    ] = "auto",
    cluster: shared.Cluster = None,
    json: shared.Json = False,
) -> None:
    """Name images. Unreadable ones are reported and passed over."""
    from zslkeras.data.images import each_image
    from zslkeras.data.writing import check_csv_path, write_csv
    from zslkeras.evaluation.prediction import is_table_header, table_header, table_row
    from zslkeras.extraction.cluster import on_cluster
    from zslkeras.opening import open_predictor
    from zslkeras.support.progress import ConsoleProgress, Progress
    from zslkeras.support.spilling import spilled_paths

    if not any(path.exists() for path in images):
        raise InputError(f"{images[0]}: no such file or folder.")
    if csv and (csv.is_dir() or not csv.parent.is_dir()):
        raise InputError(f"Cannot write {csv}: give --csv a file in a folder that exists.")
    if csv:
        check_csv_path(csv, "zslkeras predict", is_table_header)
    failures = 0

    def shown(predictions: Iterable[Prediction], has_sides: bool) -> Iterator[Prediction]:
        nonlocal failures
        with (progress if csv and not json else Progress()).steps("Predicting", count) as advance:
            for prediction in predictions:
                advance(1)
                if prediction.error:
                    failures += 1
                    say(prediction.error)
                if json:
                    print_json(prediction.to_json(), indent=None)
                elif not (csv or prediction.error):
                    _print_ranking(prediction, has_sides)
                yield prediction

    with (
        on_cluster(cluster, progress := ConsoleProgress()),
        spilled_paths(each_image(images, say)) as (count, files),
    ):
        predictor = open_predictor(model, precision, progress, count)
        top = min(top, len(predictor.names))
        predictions = shown(predictor.predictions(files, top, only), bool(predictor.seen.any()))
        if csv:
            write_csv(csv, table_header(top), (table_row(each, top) for each in predictions))
            say(f"Wrote {csv}.")
        else:
            deque(predictions, maxlen=0)
    if failures:
        raise InputError(f"{failures} of {count} images could not be read.")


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
    from zslkeras.opening import open_model
    from zslkeras.storage.model_file import ModelFile

    check_images([image])
    figure = out or (None if json else Path(f"{image.stem}-explained.png"))
    if figure:
        check_figure_path(figure, image)
    explanation = open_model(ModelFile.find(model), with_memory=False).explain(image, top)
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
