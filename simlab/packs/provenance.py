"""What this installation is made of: simlab's source, its lock, and the versions of its libraries."""

import sys
from importlib.metadata import version
from pathlib import Path

import simlab
from simlab.packs.manifest import LOCK, SOURCE
from simlab.validation import Checked

PACKAGE = Path(simlab.__file__).parent
SOURCE_SUFFIXES = {".py", ".typed", ".html", ".css", ".js", ".md", ".xml"}
LIBRARIES = ("gymnasium", "mujoco", "newton", "numpy", "scipy", "warp-lang")


class Versions(Checked):
    versions: dict[str, str]


def installed_versions() -> Versions:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    libraries = {name: version(name) for name in LIBRARIES}
    return Versions(versions={"simlab": simlab.__version__, "python": python, **libraries})


def installed_source() -> dict[str, bytes]:
    """Laid out as in a checkout, so that `python -m simlab` runs in an unpacked pack."""
    paths = {
        path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*") if path.suffix in SOURCE_SUFFIXES
    }
    beside = PACKAGE if (PACKAGE / LOCK).exists() else PACKAGE.parent  # a wheel keeps these inside the package
    notices = {name: (beside / name).read_bytes() for name in (LOCK, "LICENSE")}
    return notices | {SOURCE + name: paths[name].read_bytes() for name in sorted(paths)}
