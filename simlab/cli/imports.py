"""`--import`: loads the module that registers a user's own tasks and controllers."""

import importlib
import sys
from pathlib import Path

from simlab.errors import BadInput


def import_users_module(module: str) -> None:
    """`module` is a name, which may also be found in the working folder, or the path of a .py file."""
    file = Path(module).absolute() if module.endswith(".py") else None
    if file and not file.is_file():
        raise BadInput(f"cannot import {module}: there is no such file")
    # Last on the path, so that nothing in the folder, which may be an unpacked pack, stands in for a library.
    sys.path.append(str(file.parent if file else Path.cwd()))
    try:
        loaded = importlib.import_module(file.stem if file else module)
    except (Exception, SystemExit) as error:
        raise BadInput(f"cannot import {module}: {type(error).__name__}: {error}") from None
    if file and Path(getattr(loaded, "__file__", None) or "").resolve() != file.resolve():
        raise BadInput(f"cannot import {module}: another module is already called {file.stem!r}; rename the file")
