"""Read MATLAB files laid out as in the xlsa17 benchmark."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.data.task import Indices
from zslkeras.support.errors import InputError

Arrays = dict[str, NDArray[Any]]


def read_mat(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> Arrays:
    import scipy.io

    try:
        contents = scipy.io.loadmat(path, variable_names=[*required, *optional])
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's 7.3 format. Save it again with the option -v7.") from error
    except Exception as error:  # SciPy raises a dozen kinds on a damaged file.
        raise InputError(f"{path} cannot be read as a MATLAB file ({error}). Get it again.") from error
    if missing := [name for name in required if name not in contents]:
        raise InputError(f"{path} has no variable {missing[0]!r}. It needs: {', '.join(required)}.")
    return contents


def from_one_based(numbers: NDArray[Any]) -> Indices:
    # Widen first: the files hold uint8 and uint16.
    return numbers.ravel().astype(np.int64) - 1


def cell_texts(cells: NDArray[Any]) -> list[str]:
    """The entries of a cell array, or of any plain array, as text."""
    if cells.dtype != object:
        return [text.strip() for text in cells.ravel().astype(str).tolist()]
    return ["".join(map(str, np.ravel(cell))).strip() for cell in cells.ravel()]
