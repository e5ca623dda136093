"""The `zslkeras` command: it parses, calls the library and prints. Commands import the library when they run."""

import atexit
import gc
import io
import sys
import warnings
from typing import Annotated

import typer

import zslkeras
from zslkeras.cli import explorer, export, fit, listing, loop, predict
from zslkeras.support.errors import InputError, ZslError

app = typer.Typer(
    help="Zero-shot image recognition: name classes that had no training images.\n\n"
    "Start with `zslkeras fit --names cat,dog,okapi`, or with `--dataset shapes`, which needs no download.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    fit.fit,
    fit.evaluate,
    fit.features,
    predict.predict,
    predict.explain,
    loop.sort,
    loop.update,
    loop.info,
    export.add_classes,
    export.export,
    fit.tune,
    explorer.app,
):
    app.command()(command)
app.command("list")(listing.list_choices)
app.command()(listing.cache)


def _show_version(asked: bool) -> None:
    if asked:
        print(zslkeras.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # As Python does for stderr: a console that lacks a letter shows its code.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # zslkeras has its own limit on pixels. Naming the warning's class would make --help import Pillow.
    warnings.filterwarnings("ignore", message=r"Image size \(\d+ pixels\) exceeds limit")
    # Looking TensorFlow's millions of objects over for garbage would hold up the exit by a second.
    atexit.register(gc.freeze)
    try:
        app(prog_name="zslkeras")
    except (ZslError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
