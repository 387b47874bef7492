"""Xacro files, which evaluate Python. Leave to expand them is no config field, so no file or client can give it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import Lock
from xml.etree.ElementTree import Element

from simlab.errors import BadInput

_allowed = ContextVar("xacro", default=False)
_library = Lock()  # it keeps its state in globals


@contextmanager
def allow_xacro() -> Iterator[None]:
    """Within this block, a model may be a xacro file. It can run any code, so give only files that you trust."""
    token = _allowed.set(True)
    try:
        yield
    finally:
        _allowed.reset(token)


def is_xacro_allowed() -> bool:
    return _allowed.get()


def is_xacro(tree: Element) -> bool:
    """By its macros and expressions. An expanded file often keeps the namespace, and a `$(find)` in a mesh's path."""
    parts = (*tree.iterfind("link//*"), *tree.iterfind("joint//*"))
    values = (value for part in parts for key, value in part.items() if key not in ("filename", "name"))
    return any(element.tag.startswith("xacro:") for element in tree.iter()) or any(
        "${" in value or "$(" in value for value in values
    )


def expand_xacro(path: Path, text: str) -> str:
    """`$(find)` knows the package that holds the file, the packages beside it, and those on ROS's own paths."""
    if not is_xacro_allowed():
        raise BadInput(
            "it is a xacro file, which can run code. If you trust it, add --xacro to the command, or in Python use "
            "`with simlab.allow_xacro():`. Over MCP, run xacro on it first, and give the URDF that results"
        )
    import xacro
    from xacrodoc import packages

    with _library:
        packages.reset()
        packages.look_in([str(folder.parent) for folder in path.parents if (folder / "package.xml").is_file()][:1])
        packages.walk_up_from(path)
        try:
            xacro.init_stacks(str(path))
            document = xacro.parse(text)
            xacro.process_doc(document)
        except Exception as error:  # whatever the file's own expressions raise
            raise BadInput(
                f"xacro cannot expand it: {' '.join(str(error).split()):.400}. If it needs arguments or other "
                "packages, run xacro on it with those, and give the URDF that results"
            ) from None
    return document.toxml()
