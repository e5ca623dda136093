"""explain and app."""

import contextlib
import importlib.util
import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, say
from zslkeras.support.errors import ZslError

if TYPE_CHECKING:
    from zslkeras.explain.explanation import Explanation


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
        print(_lines(explanation))


def _lines(explanation: Explanation) -> str:
    return "\n".join(
        [
            f"{explanation.winner}. {explanation.verdict}",
            f"Why not {explanation.runner_up}? {explanation.odds}",
            *(f"  {bar.weight:+6.2f}  {bar.label}" for bar in explanation.lead.bars()),
        ]
    )


def app(
    model: shared.Model,
    port: Annotated[
        int | None, Option(metavar="N", min=1, max=65535, help="[default: the first free one from 7860]")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Explore a model in the browser: explain photos, and describe new classes."""
    if importlib.util.find_spec("gradio") is None:
        raise ZslError(
            'The explorer needs Gradio, the extra `app`. In the zslkeras checkout, run: pip install ".[app]"'
        )
    # Loading the sentence model would otherwise ask its hub for news, even with a copy on disk.
    os.environ.setdefault("HF_HUB_OFFLINE", "1")
    classifier = zslkeras.load(model)
    from zslkeras.explorer.server import serve

    # Being terminated, like Ctrl+C, closes the server, which deletes the uploaded photos.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), serve(classifier, port) as url:
        if json:
            print_json({"url": url}, indent=None)
        else:
            print(f"The explorer is at {url}. Press Ctrl+C to stop it.", flush=True)
        # Windows delivers Ctrl+C only between waits.
        while not threading.Event().wait(1):
            pass
