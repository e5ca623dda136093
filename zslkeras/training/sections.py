"""What the sections of the settings are made of."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

Auto = Literal["auto"]
Share = Annotated[float, Field(gt=0, lt=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Power = Annotated[float, Field(gt=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]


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
