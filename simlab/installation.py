"""What this installation is made of: simlab's source, and the libraries that it computes with."""

import hashlib
from collections.abc import Container, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import simlab

PACKAGE = Path(simlab.__file__).parent
LIBRARIES = ("mujoco", "newton", "numpy", "scipy", "warp-lang")


def source_files(suffixes: Container[str]) -> dict[str, bytes]:
    """By their paths within the package, in order."""
    paths = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*") if path.suffix in suffixes}
    return {name: paths[name].read_bytes() for name in sorted(paths)}


@cache
def fingerprint() -> dict[str, str]:
    """What another process must share to give the same results: versions, and a hash of the code and models."""
    digest = hashlib.sha256()
    for name, content in source_files({".py", ".xml"}).items():
        digest.update(name.encode() + hashlib.sha256(content).digest())
    own = {"simlab version": simlab.__version__, "simlab source": digest.hexdigest()[:12]}
    return own | {f"{name} version": version(name) for name in LIBRARIES}


def differences(theirs: Mapping[str, object], ours: Mapping[str, object]) -> str:
    """Each of their facts that is not as ours, in words."""
    return "; ".join(
        f"{name} is {value!s:.90} there and {ours.get(name)!s:.90} here"
        for name, value in theirs.items()
        if value != ours.get(name)
    )
