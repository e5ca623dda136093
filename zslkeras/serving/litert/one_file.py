"""An export: one graph, followed by a zip archive, which is where LiteRT's tools keep a model's labels."""

import hashlib
import json
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from zslkeras.data.writing import check_archive_path, replacing
from zslkeras.extraction.litert import litert_runtime
from zslkeras.extraction.streams import Reader
from zslkeras.predictor import Predictor
from zslkeras.serving.litert.converted import Converted, Description
from zslkeras.storage.model_file import LITERT_SUFFIX
from zslkeras.support.errors import InputError

_COMMAND = "zslkeras export"
_DESCRIPTION, _LABELS = "model.json", "labels.txt"


def check_path(path: Path) -> None:
    if path.suffix != LITERT_SUFFIX:
        raise InputError(f"With --format litert, --to must name a {LITERT_SUFFIX} file. Received: {path}.")
    check_archive_path(path, _COMMAND)


def write_file(path: Path, converted: Converted) -> None:
    # Its schema takes a tenth of a second to import, which prediction need not wait.
    from zslkeras.serving.litert.splicing import spliced

    graph, described = spliced(converted.backbones, converted.head), converted.index.description
    facts = described.model_dump(exclude={"inputs": {"__all__": {"view"}}})
    facts |= {"graph_bytes": len(graph), "graph_sha256": hashlib.sha256(graph).hexdigest()}
    with replacing(path) as file:
        file.write(graph)
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = _COMMAND.encode()
            archive.writestr(_DESCRIPTION, json.dumps(facts, indent=1))
            archive.writestr(_LABELS, "".join(" ".join(name.split()) + "\n" for name in described.classes))


def read_file(path: Path, precision: str) -> Predictor:
    try:
        with zipfile.ZipFile(path) as archive:
            facts = json.loads(archive.read(_DESCRIPTION))
        with path.open("rb") as file:
            graph, described = file.read(facts["graph_bytes"]), Description.model_validate(facts)
        if hashlib.sha256(graph).hexdigest() != facts["graph_sha256"]:
            raise ValueError("bad checksum")
    except (OSError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"{path} is absent, damaged or not from `{_COMMAND}` ({error}).") from error
    if not described.inputs:
        raise InputError(f"{path} takes ready features, so it cannot read images.")
    if precision not in ("auto", described.precision):
        raise InputError(f"{path} runs in {described.precision} alone. Leave out --precision.")
    reader = Reader(described.inputs, partial(litert_runtime, graph))
    return Predictor(described.classes, np.array(described.seen), reader, head=lambda answers: answers)
