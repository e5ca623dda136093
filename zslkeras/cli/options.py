"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Command = Callable[..., None]


def _option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text, show_default=False)]


def _flag(name: str, text: str) -> Any:
    return Annotated[bool | None, Option(name, help=text, show_default=False)]


Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder, or its model.keras.")]
Predictor = Annotated[
    Path, Argument(metavar="MODEL", help="A model folder, its model.keras, or an exported .tflite.")
]
Json = Annotated[bool, Option("--json", help="Put only JSON on stdout.")]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Settings, as in a model's config.toml.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any other setting: see `zslkeras list settings`."),
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers read the images.")
]
NoExport = Annotated[bool, Option("--no-export", help="Write no SavedModel, and convert nothing.")]
NoTest = Annotated[bool, Option("--no-test", help="Leave the test rows unread, for trying ideas.")]

DATA = {
    "dataset": _option(str, "NAME", "shapes, cub, awa2, awa1, sun, flo, apy, or tfds:NAME."),
    "split": _option(str, "proposed|standard", "A benchmark's split. [default: proposed]"),
    "semantics": _option(str, "attributes|sentences", "A benchmark's class vectors."),
    "data_dir": _option(Path, "DIR", "Where the benchmarks are. [default: $ZSLKERAS_DATA]"),
    "download": _flag("--download", "Fetch the benchmark's missing files."),
    "images": _option(
        Path, "DIR|MANIFEST", "A folder for each class, or a table with columns path and class."
    ),
    "features": _option(Path, "FILE", "Vectors made elsewhere, as .npz or .mat, in place of images."),
    "classes": _option(Path, "TABLE", "A row for each class: CSV, TSV or xlsx."),
    "names": _option(str, "NAME,...|FILE", "Classes with no photos and no row; enough on their own."),
    "unseen": _option(str, "NAME,...|FILE", "Classes whose images are kept for testing."),
}
BACKBONE = {
    "backbone": _option(
        str, "NAME", "See `zslkeras list backbones`. [default: siglip2-base with words, else dinov2-small]"
    ),
    "seed": _option(int, "N", "Of splits, weights and batches. [default: 0]"),
}
UNLABELLED = {"unlabelled": _option(Path, "DIR", "Photos with no labels, like those to be named.")}
TRAINING = {
    **UNLABELLED,
    "about": _option(str, "TEXT", "What the pictures show, such as 'traffic signs'."),
    "words": _flag("--words/--no-words", "Read the class names. [default: for your own images]"),
    "unseen_share": _option(
        float, "P", "Of the images to come. [default: all classes as common; 0.5 for --dataset]"
    ),
    "method": _option(
        str, "NAME", "ensemble, setnet, prototypes or tdcss. [default: prototypes with words, else ensemble]"
    ),
    "gate": _option(
        str,
        "soft|hard|stacking|none",
        "How seen and unseen classes compete. [default: stacking with words, else soft]",
    ),
    **BACKBONE,
    "finetune": _flag("--finetune", "Train the backbone's last blocks too."),
    "recipe": _option(str, "fast|best|paper", "A set of defaults. [default: fast]"),
    "shots": _option(int, "N", "Keep N training images of each seen class."),
}


def with_options(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command these options, ahead of its own. It receives them as `**options`, None if not given."""
    shared = {name: annotation for group in groups for name, annotation in group.items()}

    def decorate(command: Command) -> Command:
        keyword = inspect.Parameter.KEYWORD_ONLY
        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        parameters = [inspect.Parameter(n, keyword, default=None, annotation=a) for n, a in shared.items()]
        parameters += [parameter.replace(kind=keyword) for parameter in own]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
