"""What every reader tells its caller: how far it has come, and which file was at fault."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from simlab.errors import BadInput
from simlab.files import PathLike

Progress: TypeAlias = Callable[[float], None]
"""Called with the fraction of a file that has been read."""


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong in reading this file becomes a BadInput that names it once."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise BadInput(f"cannot read {path}: it is not UTF-8 text; save it as CSV in UTF-8") from None
    except (BadInput, csv.Error) as error:
        prefix = f"cannot read {path}: "
        raise BadInput(prefix + str(error).removeprefix(prefix)) from None
