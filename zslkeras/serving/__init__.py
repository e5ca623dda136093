"""SavedModels for TF Serving. Importing this package does not load TensorFlow."""

from pathlib import Path
from typing import TYPE_CHECKING

from zslkeras.serving.versions import next_version

if TYPE_CHECKING:
    from zslkeras.network import ZeroShotNetwork

__all__ = ["export"]


def export(network: ZeroShotNetwork, base_path: Path, precision: str = "float32") -> Path:
    """Add the next version under a TF Serving base path, and return its folder."""
    from zslkeras.serving.saved_model import write_saved_model
    from zslkeras.serving.signatures import build_signatures

    signatures = build_signatures(network, precision)
    return next_version(base_path, lambda folder: write_saved_model(folder, signatures, network))
