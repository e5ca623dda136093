"""The one fitted object that users hold."""

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from zslkeras.classifier import Classifier
from zslkeras.config.precedence import resolve
from zslkeras.data.images import each_image
from zslkeras.data.limits import SURE
from zslkeras.data.names import some_of
from zslkeras.data.sources.name_lists import listed_names
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.extraction.cluster import on_cluster
from zslkeras.lifecycle.sorting import Sorted, sort
from zslkeras.lifecycle.updating import update
from zslkeras.serving.litert.converting import backbones_are_converted
from zslkeras.serving.litert.preparing import prepare
from zslkeras.storage import summary
from zslkeras.storage.model_file import ModelFile
from zslkeras.support.errors import InputError
from zslkeras.support.files import PathLike
from zslkeras.support.progress import Progress, progress_for
from zslkeras.support.spilling import spilled_paths


class Model(Classifier):
    """What `zslkeras.fit` and `zslkeras.load` return: a classifier that can also sort photos and be updated."""

    def update(
        self,
        images: Any = None,
        *,
        features: Any = None,
        labels: Any = None,
        classes: Any = None,
        names: PathLike | Sequence[str] | None = None,
        unlabelled: Any = None,
        remove: PathLike | Sequence[str] | None = None,
        rename: Mapping[str, str] | None = None,
        out: PathLike | None = None,
        export: bool = True,
        verbose: bool | Progress = True,
    ) -> Self:
        """Fit a new model on what this one remembers and on what is given. This one is left as it is.

        Args:
            images, features, labels: more photos or vectors, of any classes, given as to `fit`.
            classes: rows for new classes, or cells that replace those of known ones.
            names: new classes, for a model that reads words.
            unlabelled: as for `fit`. An earlier pile is not remembered.
            rename: each new name by the old.
            out: the new model's folder; by default a new one under saved_models/.

        Returns:
            The new model. Its `report["update"]` says what changed, and the accuracy before and after.
        """
        data = {"images": images, "features": features, "labels": labels, "classes": classes, "names": names}
        data["unlabelled"] = unlabelled
        removed = listed_names(remove, "--remove") if remove else []
        folder = None if out is None else Path(out).expanduser()
        updated = update(self, resolve(data)[0], removed, rename or {}, folder, export, progress_for(verbose))
        if export and updated.folder:
            updated.prepare_if_quick(updated.folder)
        return updated

    def sort(
        self,
        images: PathLike | Iterable[PathLike],
        to: PathLike,
        sure: float = SURE,
        verbose: bool | Progress = True,
        cluster: str | None = None,
    ) -> Sorted:
        """Copy photos into a folder for each class, or into `_unsure` if the best one's probability is under `sure`."""
        paths: list[Any] = (
            list(images) if isinstance(images, Iterable) and not isinstance(images, str) else [images]
        )
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError(
                "`sort` copies files, so give it their paths, or folders. `predict` takes pictures in memory."
            )
        progress = progress_for(verbose)
        found = each_image((Path(path).expanduser() for path in paths), progress.note)
        with on_cluster(cluster, progress), spilled_paths(found) as (_, files):
            return sort(self.predictor(), files, Path(to).expanduser(), sure, progress)

    def prepare_if_quick(self, saved: Path) -> None:
        """Convert the model that was just `saved` for the commands, unless a pretrained backbone would take long."""
        encoder, made = self.network.encoder, self.provenance
        if not isinstance(encoder, ImageEncoder):
            return
        if made.trained_from_block is not None or backbones_are_converted(encoder, made.precision):
            prepare(
                self.network, self.classes, ModelFile.find(saved, check=False), made.precision, Progress()
            )

    def info(self) -> dict[str, Any]:
        """The classes with their evidence and accuracy, and how the model was made."""
        return summary.info(self.classes, self.seen.tolist(), self.provenance, self.memory is not None)

    def __repr__(self) -> str:
        return f"<zslkeras model {summary.headline(self.info())}>"

    def _repr_html_(self) -> str:
        lines = (summary.headline(self.info()), some_of(self.classes.names, 20))
        return "<p><b>{}</b><br>{}</p>".format(*map(html.escape, lines))
