"""What a pack keeps of the installation that made it: the source, its lock, and the libraries' versions."""

import sys
from importlib.metadata import version

import simlab
from simlab.installation import LIBRARIES, PACKAGE, source_files
from simlab.packs.manifest import LOCK, SOURCE, VERSIONS, Pack
from simlab.validation import StrictModel

SOURCE_SUFFIXES = {".py", ".pyi", ".typed", ".html", ".css", ".js", ".md", ".xml", ".json", ".yaml"}


class Versions(StrictModel):
    versions: dict[str, str]


def installed_versions() -> Versions:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    libraries = {name: version(name) for name in ("gymnasium", *LIBRARIES)}
    return Versions(versions={"simlab": simlab.__version__, "python": python, **libraries})


def installed_source() -> dict[str, bytes]:
    """Laid out as in a checkout, so that `python -m simlab` runs in an unpacked pack."""
    beside = PACKAGE if (PACKAGE / LOCK).exists() else PACKAGE.parent  # a wheel keeps these inside the package
    notices = {name: (beside / name).read_bytes() for name in (LOCK, "LICENSE")}
    return notices | {SOURCE + name: content for name, content in source_files(SOURCE_SUFFIXES).items()}


def changes(pack: Pack) -> list[str]:
    """How this installation differs from the one that made the pack."""
    then, now, source = pack.read(VERSIONS, Versions).versions, installed_versions().versions, installed_source()
    found = [
        f"{name:.40} was {then.get(name, 'absent'):.40}, and is {now.get(name, 'absent')} here"
        for name in {**now, **then}
        if then.get(name) != now.get(name)
    ]
    names = sorted(name for name in source | pack.members if name.startswith(SOURCE))
    if files := [name for name in names if source.get(name) != pack.members.get(name)]:
        found.append(f"simlab's source differs in {len(files)} of its files, such as {files[0]}")
    return found
