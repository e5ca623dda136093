"""Opening a stored model: the whole of it, or only what names images, which needs no TensorFlow."""

from __future__ import annotations

import contextlib
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

from zslkeras.predictor import Predictor
from zslkeras.serving.litert import one_file
from zslkeras.serving.litert.converted import Converted
from zslkeras.storage.model_file import LITERT_SUFFIX, ModelFile
from zslkeras.support.progress import Progress
from zslkeras.support.startup import load_tensorflow

if TYPE_CHECKING:
    from zslkeras.model import Model


def open_model(file: ModelFile, with_memory: bool = True) -> Model:
    """Only an update, or a model that is to be saved again, needs the memory of its photos."""
    load_tensorflow()
    from zslkeras.model import Model
    from zslkeras.storage.archive import read_model

    model = Model(*read_model(file, with_memory))
    if file.folder:
        model.folder = file.folder
        with contextlib.suppress(OSError, ValueError):
            model.report = json.loads((file.folder / "report.json").read_text(encoding="utf-8"))
    return model


def open_predictor(path: Path, precision: str, progress: Progress, count: float = math.inf) -> Predictor:
    """In LiteRT if that can be, converted now if the cache lacks it. The precision "auto" is the fit's own."""
    if path.suffix == LITERT_SUFFIX and not path.is_dir():
        return one_file.read_file(path.expanduser(), precision)
    file = ModelFile.find(path)
    wanted = file.manifest.provenance.precision if precision == "auto" else precision
    if converted := Converted.from_cache(file, wanted):
        return converted.predictor()
    model = open_model(file, with_memory=False)
    from zslkeras.serving.litert.converting import backbones_are_converted
    from zslkeras.serving.litert.preparing import prepare

    encoder = model.network.image_encoder
    if converted := prepare(model.network, model.classes, file, wanted, progress):
        return converted.predictor()
    # With no cache to keep it in, a conversion to int8 would be waited for every time.
    if precision == "auto" and wanted == "int8" and not backbones_are_converted(encoder, wanted):
        precision = "float32"
    return model.predictor(precision, count)
