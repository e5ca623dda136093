"""What the user says about where the data is."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict


class DataSource(BaseModel):
    """The DATA options of the commands, and the [data] table of config.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    dataset: str | None = None
    split: Literal["proposed", "standard"] = "proposed"
    semantics: Literal["attributes", "sentences"] | None = None
    data_dir: Path | None = None
    download: bool = False
    images: Path | None = None
    features: Path | None = None
    classes: Path | None = None
    unseen: str | tuple[str, ...] | None = None
    """Class names, as a sequence, joined by commas, or in a file."""
