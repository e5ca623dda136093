"""Training a backbone together with a head."""

from dataclasses import dataclass, replace

import numpy as np

from zslkeras.config.settings import Schedule, Settings
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.extraction.extract import finish
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.extraction.runtimes import cpu_has_bfloat16, gpu_has_bfloat16, has_gpu
from zslkeras.models import ID3M, SetNet
from zslkeras.models.end_to_end import EndToEnd
from zslkeras.models.head import Head
from zslkeras.training.folds import Fold
from zslkeras.training.scorers import fit_setnet, new_setnet
from zslkeras.training.stage import Stage
from zslkeras.training.trainer import build_optimizer, steps_per_epoch


def has_twin(settings: Settings) -> bool:
    return settings.setnet.twin and settings.gate == "hard" and settings.method == "setnet"


def has_fold_backbones(settings: Settings) -> bool:
    return settings.id3m.own_backbones and settings.gate in ("soft", "hard")


def setnet_rows(settings: Settings, fold: Fold) -> np.ndarray:
    """The rows that SetNet's backbone learns from: in the final fold, the held ones too.

    The exception is a hard gate that reads this backbone, as its threshold needs images that are new to it.
    """
    sets_threshold = settings.gate == "hard" and not has_fold_backbones(settings)
    return fold.kept if len(fold.scored) or sets_threshold else np.union1d(fold.kept, fold.held)


def end_to_end_steps(settings: Settings, fold: Fold) -> float:
    """How many steps a stage takes with a backbone, in batches of SetNet's size."""
    thaw, id3m = settings.thaw, settings.id3m
    steps = (1 + has_twin(settings)) * thaw.epochs * steps_per_epoch(len(setnet_rows(settings, fold)), thaw)
    fold_images = id3m.folds * id3m.epochs * steps_per_epoch(len(fold.kept), id3m) * id3m.batch_size
    return steps + has_fold_backbones(settings) * fold_images / thaw.batch_size


@dataclass(frozen=True, eq=False)
class FineTuning:
    """Trains copies of `encoder`, from block `start` on, on the rows of `stage` and no others."""

    encoder: ImageEncoder
    start: int
    stage: Stage
    """Its features are the "input" of block `start`."""
    views: list[FeatureRows]
    whole_run_steps: float

    def on(self, rows: np.ndarray) -> FineTuning:
        return replace(self, stage=self.stage.take(rows), views=[view.take(rows) for view in self.views])

    @property
    def _width(self) -> int:
        return self.encoder.output_shapes()["pooled"][0]

    def with_setnet(self, name: str, first: bool = False) -> tuple[ImageEncoder, SetNet]:
        thaw = self.stage.settings.thaw
        if thaw.head_first:
            frozen = replace(self.stage, features=finish(self.encoder, self.start, self.stage.features))
            head = fit_setnet(frozen, f"{name}-frozen")
        else:
            head = new_setnet(self.stage, self._width, has_map=True)
        return self._train(
            head, thaw, thaw.backbone_rate, name, self.whole_run_steps if first else None
        ), head

    def with_fold_models(self, class_folds: np.ndarray) -> tuple[dict[str, ImageEncoder], ID3M]:
        settings = self.stage.settings.id3m
        members = [
            ID3M(class_folds, self._width, settings.dropout, [i]) for i in range(class_folds.max() + 1)
        ]
        encoders = {
            f"fold{i}": self._train(model, settings, settings.rate, f"fold{i}")
            for i, model in enumerate(members)
        }
        return encoders, ID3M.from_members(members)

    def _train(
        self,
        head: Head,
        schedule: Schedule,
        backbone_rate: float,
        name: str,
        whole_run_steps: float | None = None,
    ) -> ImageEncoder:
        thaw, labels, crop = self.stage.settings.thaw, self.stage.labels, self.encoder.crop
        encoder = self.encoder.copy(self._policy())
        model = EndToEnd(
            encoder, head, self.start, (crop, crop) if crop < 1 else (thaw.zoom, 1.0), thaw.mirror
        )
        model.compile(
            build_optimizer(schedule, len(labels)), build_optimizer(schedule, len(labels), backbone_rate)
        )
        steps = steps_per_epoch(len(labels), schedule)
        self.stage.trainer.fit(
            model, self.views, labels, schedule.batch_size, steps, schedule.epochs, name, whole_run_steps
        )
        return encoder.copy()

    def _policy(self) -> str:
        precision = self.stage.settings.thaw.precision
        if precision == "auto":
            pays = self.encoder.backbone != "tiny" and (
                gpu_has_bfloat16() if has_gpu() else cpu_has_bfloat16()
            )
            precision = "bfloat16" if pays else "float32"
        return "mixed_bfloat16" if precision == "bfloat16" else "float32"
