"""Names for the kinds of NumPy array that pass between the layers."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]
Array = NDArray[Any]

A = TypeVar("A", bound=Array)


def read_only(array: A) -> A:
    """A view of `array` that refuses writes."""
    view = array.view()
    view.flags.writeable = False
    return view
