"""The commands of the loop: sort photos, update the model on the corrected folders, and see what it knows."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, print_report, print_table, say
from zslkeras.data.limits import SURE
from zslkeras.support.errors import InputError

_MOST_FOLDERS_SHOWN = 30


@shared.with_options({name: shared.DATA[name] for name in ("images", "features")}, shared.UNLABELLED)
def update(
    model: shared.Model,
    out: Annotated[Path, Option(metavar="DIR", help="The new model's folder.")],
    classes: Annotated[
        Path | None, Option(metavar="TABLE", help="Rows of new classes, or changed cells.")
    ] = None,
    names: Annotated[str | None, Option(metavar="NAME,...|FILE", help="New classes, by name alone.")] = None,
    remove: Annotated[str | None, Option(metavar="NAME,...|FILE", help="Classes to drop.")] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="May be given several times.")] = None,
    no_export: shared.NoExport = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Make a new model with more photos, or with changed classes. The earlier photos are not needed."""
    from zslkeras.opening import open_model
    from zslkeras.storage.model_file import ModelFile
    from zslkeras.storage.model_folder import refuse_taken
    from zslkeras.storage.summary import why_not_updatable

    refuse_taken(out)
    manifest = (file := ModelFile.find(model)).manifest
    if reason := why_not_updatable(manifest.provenance, bool(manifest.memory)):
        raise InputError(f"{model} cannot be updated. {reason}")
    renamed = dict(_old_and_new(pair, manifest.classes.names) for pair in rename or ())
    options |= {"classes": classes, "names": names, "remove": remove, "rename": renamed}
    report = open_model(file).update(**options, out=out, export=not no_export).report
    (print_json if json else print_report)(report)


def _old_and_new(pair: str, names: tuple[str, ...]) -> tuple[str, str]:
    """A name may itself hold an equals sign."""
    splits = [(pair[:at].strip(), pair[at + 1 :]) for at, letter in enumerate(pair) if letter == "="]
    if not splits:
        raise InputError(f"--rename takes OLD=NEW, such as cat=kitten. Received: {pair!r}.")
    return next((split for split in splits if split[0] in names), splits[0])


def sort(
    model: shared.Predictor,
    images: Annotated[
        list[Path], Argument(metavar="IMAGE_OR_FOLDER...", help="Folders are read at any depth.")
    ],
    to: Annotated[Path, Option(metavar="DIR", help="A new folder, or one that `sort` made.")],
    sure: Annotated[
        float, Option(metavar="P", min=0, max=1, help="A less likely answer goes to _unsure.")
    ] = SURE,
    cluster: shared.Cluster = None,
    json: shared.Json = False,
) -> None:
    """Copy photos into a folder for each class. If stopped, the same command resumes."""
    from zslkeras.data.images import each_image
    from zslkeras.extraction.cluster import on_cluster
    from zslkeras.lifecycle import sorting
    from zslkeras.opening import open_predictor
    from zslkeras.support.progress import ConsoleProgress
    from zslkeras.support.spilling import spilled_paths

    if missing := [path for path in images if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder.")
    sorting.check_sort(to.expanduser(), sure)
    progress = ConsoleProgress()
    with on_cluster(cluster, progress), spilled_paths(each_image(images, say)) as (_, files):
        result = sorting.sort(open_predictor(model, "auto", progress), files, to.expanduser(), sure, progress)
    for problem in result.problems:
        say(problem)
    if json:
        print_json(asdict(result) | {"folder": str(result.folder)})
    else:
        print_table(
            ("Folder", "Photos"),
            [(name, f"{n:,}") for name, n in result.photos.items()][:_MOST_FOLDERS_SHOWN],
        )
        print(
            f"\nCopied {result.copied:,} to {to}. Its answers.csv starts with those most worth a look.\n"
            "Move any photo to its right folder, then give the whole folder to `zslkeras update` as --images."
        )
    if result.problems:
        raise InputError(f"{len(result.problems):,} of the files could not be read.")


def info(model: shared.Model, json: shared.Json = False) -> None:
    """Show a model's classes, with their evidence and accuracy, and how it was made."""
    from zslkeras.storage import summary
    from zslkeras.storage.model_file import ModelFile

    manifest = ModelFile.find(model).manifest
    seen = manifest.network.settings["seen"]
    facts = summary.info(manifest.classes.table(), seen, manifest.provenance, bool(manifest.memory))
    if json:
        print_json(facts)
        return
    print(summary.headline(facts))
    about = f"; about {facts['about']!r}" if facts["about"] else ""
    print(
        "Made by zslkeras {version}: recipe {recipe}, gate {gate}, seed {seed}".format(**facts) + f"{about}."
    )
    for number, change in enumerate(facts["history"], start=1):
        print(f"Update {number}. {change}")
    print()
    print_table(
        ("Class", "Known by", "Training photos", "Test photos", "Right"),
        (_row(each, facts) for each in facts["classes"]),
    )


def _row(known: dict[str, Any], facts: dict[str, Any]) -> list[str]:
    evidence = {"name": facts["words"], "row": known["row"], "photos": known["seen"]}
    return [
        known["name"],
        ", ".join(kind for kind, has in evidence.items() if has),
        *(f"{known[key]:,}" if known[key] else "-" for key in ("photos", "test_photos")),
        "-" if known["accuracy"] is None else f"{known['accuracy']:.0f}%",
    ]
