"""Where what a pack claims differs from what was found."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Uncheckable(str):
    """A difference that shows nothing false: the pack states what cannot be found here."""


def differences(claimed: object, found: object, tolerance: float, where: str, whole: bool = False) -> Iterator[str]:
    """Compare JSON data and arrays. Only real numbers may differ: by `tolerance`, or that share of any above 1.

    What was found may have fields that came after the pack. If the claim must be `whole`, only null ones.
    """
    if isinstance(claimed, Mapping) and isinstance(found, Mapping):
        for key in {**found, **claimed}:
            if key in claimed and key in found:
                yield from differences(claimed[key], found[key], tolerance, f"{where}: {key}", whole)
            elif whole and (key in claimed or found[key] is not None):
                yield f"{where}: {key!r:.80} is {'missing' if key in found else 'not expected'}"
            elif key in claimed:
                yield Uncheckable(f"{where}: {key!r:.80} is unknown to this simlab")
    elif isinstance(claimed, list) and isinstance(found, list):
        if len(claimed) != len(found):
            yield f"{where} has {len(claimed)} entries, not {len(found)}"
        else:
            for index, (one, other) in enumerate(zip(claimed, found, strict=True)):
                yield from differences(one, other, tolerance, f"{where}[{index}]", whole)
    elif isinstance(claimed, np.ndarray) and isinstance(found, np.ndarray):
        yield from _array_differences(claimed, found, tolerance, where)
    elif type(claimed) is not type(found) or not _same(claimed, found, tolerance):
        yield f"{where} is {claimed!r:.80}, but should be {found!r:.80}"


def _same(claimed: Any, found: Any, tolerance: float) -> bool:
    return abs(claimed - found) <= tolerance * max(1.0, abs(found)) if isinstance(found, float) else claimed == found


def _array_differences(claimed: NDArray[Any], found: NDArray[Any], tolerance: float, where: str) -> Iterator[str]:
    if (claimed.shape, claimed.dtype) != (found.shape, found.dtype):
        yield f"{where} is {claimed.dtype} of shape {claimed.shape}, but should be {found.dtype} of shape {found.shape}"
        return
    with np.errstate(all="ignore"):
        gap = np.abs(claimed.astype(float) - found)
    if not np.all(gap <= tolerance * np.maximum(1, np.abs(found))):
        yield f"{where} is off by up to {gap.max():.3g}"
