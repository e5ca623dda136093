"""The command that opens the workbench."""

import contextlib
import importlib.util
import os
import signal
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_result, say
from zslkeras.support.errors import ZslError


def app(
    model: Annotated[
        Path | None,
        Argument(metavar="[MODEL]", help="A model folder. Without one, you type the class names."),
    ] = None,
    photos: Annotated[Path | None, Option(metavar="DIR", help="Photos to sort. They are only read.")] = None,
    work: Annotated[
        Path | None, Option(metavar="DIR", help="Where your work is kept. [default: in your data folder]")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="For a start from names. [default: siglip2-base]")
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=1, max=65535, help="[default: the first free one from 7860]")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Work in the browser: sort photos, correct the model, and describe new classes."""
    if not all(map(importlib.util.find_spec, ("starlette", "uvicorn"))):
        raise ZslError(
            'The workbench needs the extra `app`. In the zslkeras checkout, run: pip install ".[app]"'
        )
    # The page asks before it downloads anything.
    os.environ.setdefault("HF_HUB_OFFLINE", "1")
    from zslkeras.explorer.server import serve

    # Being terminated, like Ctrl+C, closes the server, which deletes the photos that were only tried.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), serve(model, photos, work, backbone, port) as (url, bench):
        if bench.folder.is_second:
            say(
                "Another workbench has the usual work open, so this one has its own. Reopen that with --work."
            )
        folder = str(bench.folder.path)
        text = f"The workbench is at {url}. Press Ctrl+C to stop it.\nYour work is kept in {folder}."
        print_result(json, {"url": url, "work": folder}, text, indent=None)
        # Windows delivers Ctrl+C only between waits.
        while not threading.Event().wait(1):
            pass
