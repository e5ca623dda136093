"""Every setting of a fit, and the options that name its data. The defaults are the `fast` recipe's."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

FALLBACK_UNSEEN_SHARE = 0.75
"""With no seen image to hold out, the bias sends this share of the stand-in unseen images to unseen classes."""

Auto = Literal["auto"]
Share = Annotated[float, Field(gt=0, lt=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Power = Annotated[float, Field(gt=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]
Hidden = tuple[PositiveInt, ...]
Widths = Annotated[Hidden, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Schedule(Section):
    """How a model is trained by gradient steps."""

    optimizer: Literal["adamw", "sgd"] = Field("adamw", description="SGD has momentum 0.9")
    rate: PositiveFloat = Field(1e-3, description="Highest learning rate")
    one_cycle: bool = Field(True, description="Warm the rate up, then let it fall along a cosine")
    decay: NonNegativeFloat = Field(0.05, description="Weight decay")
    batch_size: PositiveInt = Field(128, description="Images a step")
    epochs: PositiveInt = Field(8, description="Passes over the training images")
    least_steps: int = Field(120, ge=0, description="On little data, epochs are stretched to this many steps")
    most_steps: int = Field(0, ge=0, description="On much data, epochs are cut to this many steps; 0 never")


class InMemory:
    """What a Python caller gives in place of a file: a data frame, dicts, pictures or vectors."""

    def __init__(self, value: Any, labels: Any = None) -> None:
        self.value, self.labels = value, labels


class DataSource(Section):
    """The DATA options of the commands, and the [data] table of config.toml."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    dataset: str | None = None
    split: Literal["proposed", "standard"] = "proposed"
    semantics: Literal["attributes", "sentences"] | None = None
    data_dir: Path | None = None
    download: bool = False
    images: Path | InMemory | None = None
    features: Path | InMemory | None = None
    classes: Path | InMemory | None = None
    unlabelled: Path | InMemory | None = None
    names: str | tuple[str, ...] | None = None
    """Classes that have no row and no photo, written as `unseen` is."""
    unseen: str | tuple[str, ...] | None = None
    """Class names, as a sequence, joined by commas, or in a file."""


class FeatureSettings(Section):
    size: Annotated[int, Field(ge=28, le=1024)] | Auto = Field(
        "auto", description="Side of the input in pixels"
    )
    crop: float = Field(
        1.0, gt=0, le=1, description="Centre crop, as a share of the short side; 1 keeps it all"
    )
    close_up: bool | Auto = Field(
        "auto", description="A frozen DINOv2 reads only the subject; auto is where subjects are small"
    )
    grid: PositiveInt = Field(8, description="Most cells a side in the feature map")
    depth: NonNegativeInt | Auto = Field(
        "auto", description="How many of the backbone's last blocks are pooled; 0 is its own output"
    )
    root: bool = Field(True, description="Take the square root of ResNet's and other non-negative features")
    precision: Literal["auto", "int8", "bfloat16", "float32"] = Field(
        "auto", description="Of a frozen backbone; auto is int8 on a CPU and float32 on a GPU"
    )


class ValidationSettings(Section):
    folds: PositiveInt | Auto = Field(
        "auto", description="Class folds; auto is 2 to 5, or 1 if a backbone trains"
    )
    class_share: Share = Field(0.25, description="Seen classes held out in a fold")
    image_share: Share = Field(0.15, description="Images held out from the other classes")
    cautious: bool = Field(
        True, description="Stay near the usual gate, and guard seen classes' photos; off for the benchmarks"
    )


class SetNetSettings(Schedule):
    maps: int = Field(8, ge=0, le=64, description="K, the number of attention maps")
    diversity_weight: NonNegativeFloat = Field(0.2, description="Lambda")
    hidden: PositiveInt = Field(64, description="Channels between the attention convolutions")
    dropout: DropRate = Field(0.3, description="On the attended features")
    scale: PositiveFloat = Field(8.0, description="Multiplies cosines in the loss")
    cosine: bool = Field(True, description="False is the paper's form: plain dot products")
    evenness: Fraction = Field(0.1, description="Power of its deviation by which each class value is divided")
    power: Power = Field(
        0.7, description="Class values are raised to it; below 1, faint traits count for more"
    )
    hub: NonNegativeFloat | Auto = Field(
        "auto", description="Marks down unseen classes that lie near a seen one"
    )
    rate: PositiveFloat = Field(5e-3, description="Highest learning rate")
    decay: NonNegativeFloat = Field(3.0, description="Weight decay")
    epochs: PositiveInt = Field(5, description="Passes over the training images")
    twin: bool = Field(False, description="A second SetNet for images that the hard gate calls unseen")


class PrototypeSettings(Section):
    shrinkage: Annotated[float, Field(ge=0.01, le=1)] = Field(
        0.5, description="Of the covariance, to a sphere"
    )
    evenness: Fraction = Field(0.25, description="As setnet.evenness")
    power: Power = Field(0.7, description="As setnet.power")
    freedom: NonNegativeFloat = Field(
        6.0, description="How freely each class value's weight is learnt; 0 is not"
    )
    kernel_width: PositiveFloat = Field(3.0, description="Of the kernel between class vectors")
    ridge: PositiveFloat | Auto = Field("auto", description="The regression's penalty")
    hub: NonNegativeFloat | Auto = Field(
        "auto", description="Marks down prototypes that lie near a seen class"
    )
    prior: NonNegativeFloat | Auto = Field("auto", description="Images that a seen class's vector counts for")


class EnsembleSettings(Section):
    weight: Annotated[float, Field(gt=0, lt=1)] | Auto = Field(
        "auto", description="SetNet's share of the score"
    )


class FusionSettings(Section):
    """How far a fit with words trusts each kind of evidence."""

    names: NonNegativeFloat | Auto = Field(
        "auto", description="Weight of an image's cosine to a class's name"
    )
    phrases: Fraction | Auto = Field("auto", description="The share of that which goes to its row in words")
    transfer: NonNegativeFloat | Auto = Field(
        "auto", description="Of what photos of other classes say of an unseen one"
    )
    partner: str = Field("", description="A backbone that joins in where it helps")


class ID3MSettings(Schedule):
    folds: int = Field(5, ge=2, le=64, description="I, the number of fold models")
    fnr: Share = Field(0.11, description="Share of seen images that the hard gate may call unseen")
    dropout: DropRate = Field(0.2, description="On the features")
    most_steps: int = Field(900, ge=0, description="On much data, epochs are cut to this many steps; 0 never")
    own_backbones: bool = Field(False, description="Fine-tune a backbone for each fold model")
    rate: PositiveFloat = Field(1e-2, description="Highest learning rate")
    batch_size: PositiveInt = Field(256, description="Images a step")
    epochs: PositiveInt = Field(15, description="Passes over the training images")


class TDCSSSettings(Schedule):
    rate: PositiveFloat = Field(4e-3, description="Highest learning rate")
    least_steps: int = Field(300, ge=0, description="On little data, epochs are stretched to this many steps")
    batches: PositiveInt | Auto = Field("auto", description="Stage 1 batches an epoch; auto is one pass")
    patience: NonNegativeInt = Field(
        0, description="Stop after this many epochs with no better validation H; 0 runs them all"
    )
    averaged_epochs: PositiveInt = Field(1, description="The model is a running average over about this many")
    rounds: int = Field(1, ge=1, le=8, description="Stage 1 batches for each of stage 2")
    disentangle: bool = Field(True, description="Split off a task-independent factor")
    centre_samples: bool = Field(True, description="Synthesise samples at the centre of a target class")
    edge_samples: bool = Field(True, description="Synthesise samples at its edge")
    targets: PositiveInt | Literal["all"] = Field("all", description="Target classes in a stage 1 batch")
    components: int = Field(512, ge=0, description="Most axes kept of features and class vectors; 0 is off")
    extractor_widths: Widths = Field((512,), description="The layers of E")
    factor_widths: Widths = Field((128,), description="The layers of E_cor and of E_ind")
    classifier_hidden: Hidden = Field((), description="The hidden layers of W")
    reconstructor_hidden: Hidden = Field((), description="The hidden layers of R")
    converter_hidden: Hidden = Field((), description="The hidden layers of each converter")
    converter_gain: PositiveFloat = Field(1.0, description="Multiplies the converters' input")
    judge_hidden: Widths = Field((64,), description="The hidden layers of the MINE critic and of DI")
    dropout: DropRate = Field(0.3, description="On E's output")
    cosine: bool = Field(True, description="False is the paper's form: plain dot products")
    scale: PositiveFloat = Field(12.0, description="Multiplies cosines in the losses")
    evenness: Fraction = Field(0.1, description="As setnet.evenness")
    own_adversary: bool = Field(True, description="False has W classify both factors, as in the paper")
    independent_width: PositiveInt = Field(32, description="Length of h_ind, if it has its own adversary")
    confusion_weight: NonNegativeFloat = Field(10.0, description="Of the entropy of the guess from h_ind")
    reconstruction_weight: NonNegativeFloat = Field(5.0, description="Of R's error, for the encoder")
    information_weight: NonNegativeFloat = Field(1e-4, description="Of the factors' mutual information")
    centre_weight: NonNegativeFloat = Field(0.3, description="Of the centre samples, for W in stage 1")
    edge_weight: NonNegativeFloat = Field(0.7, description="Of the edge samples, for W")
    edge_reach: NonNegativeFloat = Field(0.7, description="An edge offset's length over h_cor's; 0 frees it")
    softness: PositiveFloat = Field(0.1, description="Temperature of the transfer loss's soft labels")
    stage_two_rate: PositiveFloat = Field(0.6, description="Stage 2's learning rate, as a share of `rate`")


class ThawSettings(Schedule):
    """Training SetNet and the backbone together."""

    blocks: PositiveInt | Literal["all"] = Field(
        2, description="How many of the backbone's last blocks train"
    )
    backbone_rate: PositiveFloat = Field(1e-4, description="The backbone's rate; `rate` is the head's")
    head_first: bool = Field(True, description="Train the head on the frozen backbone first")
    views: int = Field(
        2, ge=1, le=10, description="Mirrored and zoomed copies cached while some blocks are frozen"
    )
    zoom: float = Field(0.8, gt=0, le=1, description="Smallest random crop when all blocks train")
    mirror: bool = Field(True, description="Flip images at random")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="auto is bfloat16 for a pretrained backbone on a device that has it"
    )
    rate: PositiveFloat = Field(3e-4, description="Highest learning rate")
    batch_size: PositiveInt = Field(32, description="Images a step")
    epochs: PositiveInt = Field(4, description="Passes over the training images")


class Settings(Section):
    method: str = Field("ensemble", description="See `zslkeras list methods`")
    gate: Literal["soft", "hard", "stacking", "none"] = Field("soft", description="Between seen and unseen")
    backbone: str = Field("dinov2-small", description="See `zslkeras list backbones`")
    words: bool | Auto = Field("auto", description="Read the class names; auto is for your own images")
    about: str = Field("", max_length=100, description="What the pictures show, such as 'traffic signs'")
    unseen_share: Share | Literal["even"] = Field(
        0.5,
        description="Of the images to come; even, the default for your own data, makes all classes as common",
    )
    finetune: bool = Field(False, description="Train the backbone too, as [thaw] says")
    recipe: Literal["fast", "best", "paper"] = Field("fast", description="A set of defaults")
    shots: PositiveInt | Literal["all"] = Field("all", description="Training images kept of each seen class")
    seed: int = Field(0, ge=0, lt=2**31, description="Of splits, weights and batches")
    features: FeatureSettings = FeatureSettings()
    validation: ValidationSettings = ValidationSettings()
    setnet: SetNetSettings = SetNetSettings()
    prototypes: PrototypeSettings = PrototypeSettings()
    ensemble: EnsembleSettings = EnsembleSettings()
    fusion: FusionSettings = FusionSettings()
    id3m: ID3MSettings = ID3MSettings()
    tdcss: TDCSSSettings = TDCSSSettings()
    thaw: ThawSettings = ThawSettings()
    custom: dict[str, Any] = Field({}, description="For methods of your own")

    def value(self, key: str) -> Any:
        """The setting with a dotted name, or "auto" if there is none."""
        value: Any = self.model_dump()
        for part in key.split("."):
            value = value.get(part, "auto") if isinstance(value, dict) else "auto"
        return value
