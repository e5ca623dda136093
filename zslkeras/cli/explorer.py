"""The command that opens the explorer."""

import contextlib
import importlib.util
import os
import signal
import threading
from typing import Annotated

from typer import Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_result
from zslkeras.support.errors import ZslError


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
        print_result(json, {"url": url}, f"The explorer is at {url}. Press Ctrl+C to stop it.", indent=None)
        # Windows delivers Ctrl+C only between waits.
        while not threading.Event().wait(1):
            pass
