"""The settings of TDCSS. The defaults are the `fast` recipe's."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from zslkeras.training.sections import Auto, DropRate, Fraction, Schedule

Hidden = tuple[PositiveInt, ...]
Widths = Annotated[Hidden, Field(min_length=1)]


class TDCSSSettings(Schedule):
    rate: PositiveFloat = Field(4e-3, description="Highest learning rate")
    least_steps: int = Field(300, ge=0, description="On little data, epochs are stretched to this many steps")
    batches: PositiveInt | Auto = Field("auto", description="Stage 1 batches an epoch; auto is one pass")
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


def paper_defaults(dataset: str | None) -> dict[str, Any]:
    """What `--recipe paper --method tdcss` puts in place of the defaults."""
    tdcss = {
        "rate": 2e-4,
        "one_cycle": False,
        "decay": 0.0,
        "batch_size": 32 if dataset == "flo" else 64,
        "epochs": 1500,
        "least_steps": 0,
        "batches": 30,
        "rounds": 3,
        "targets": 2 if dataset == "cub" else 1,
        "components": 0,
        "extractor_widths": (1800, 1800),
        "factor_widths": (1024, 1024),
        "classifier_hidden": (512, 512),
        "reconstructor_hidden": (1800, 1800),
        "converter_hidden": (1024, 1024),
        "judge_hidden": (512,),
        "dropout": 0.0,
        "cosine": False,
        "own_adversary": False,
        "confusion_weight": 1.0,
        "reconstruction_weight": 0.0,
        "centre_weight": 1.0,
        "edge_weight": 1.0,
        "edge_reach": 0.0,
        "stage_two_rate": 0.1,
    }
    features = {"crop": 0.875, "close_up": False, "depth": 0, "root": False}
    return {"backbone": "resnet101", "gate": "none", "features": features, "tdcss": tdcss}
