"""Names for the kinds of array that simlab passes around."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Rows: TypeAlias = slice | Ints
"""Some worlds of a batch. A slice costs no copy."""
