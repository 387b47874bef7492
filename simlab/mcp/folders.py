"""Keeps an agent's paths inside the folders that the user named."""

import getpass
import html
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice, product
from pathlib import Path
from typing import Any

from simlab.envs.assets import file_fields
from simlab.errors import BadInput
from simlab.files import PathLike, read_bytes, state_folder, writing
from simlab.hashing import sha256
from simlab.registry import task_class
from simlab.tuning.seal import FIRST_STATE

MAX_FILES_REACHED = 100_000
MAX_ASSET_BYTES = 256 * 2**20
_ATTRIBUTE = re.compile(r"""\b(file\w*|\w+dir)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
"""Any attribute of MJCF or URDF that can name a file or a folder. MuJoCo reads XML that a strict parser refuses."""


class Folders:
    """Relative paths start from the first folder, and what the server writes goes under it."""

    def __init__(self, roots: Sequence[PathLike] = (), state: PathLike | None = None) -> None:
        self.roots = [Path(root).resolve() for root in roots or [Path.cwd()]]
        for root in self.roots:
            if not root.is_dir():
                raise BadInput(f"{root} is not a folder")
        self.output = self.roots[0] / "runs" / "mcp"
        self.state = Path(state).resolve() if state else self._default_state()
        """Holds the secrets, so no tool may reach it."""
        if self.output.is_relative_to(self.state):
            raise BadInput(f"no tool may reach the state folder {self.state}, so it cannot hold {self.output}")

    def serves(self, resolved: Path) -> bool:
        return any(resolved.is_relative_to(root) for root in self.roots)

    def _default_state(self) -> Path:
        """One for each first folder, in the user's state folder. If that is served too, in a private one elsewhere."""
        name, home = sha256(os.fsencode(self.roots[0]))[:16], state_folder().resolve()
        if self.serves(home):
            shared = next(place for place in (Path("/var/tmp"), Path(tempfile.gettempdir())) if place.is_dir())
            home = shared.resolve() / f"simlab-{getpass.getuser()}"
            with writing(home, "choose a --state"):
                home.mkdir(0o700, exist_ok=True)
            if home.is_symlink() or (hasattr(os, "getuid") and home.stat().st_uid != os.getuid()):
                raise BadInput(f"{home} is someone else's; choose a --state outside the served folders")
        return home / "mcp" / name

    def inside(self, path: PathLike) -> Path:
        """Where a path leads, with links followed."""
        try:
            resolved = (self.roots[0] / path).resolve()
        except (ValueError, RuntimeError):
            raise BadInput(f"{path!r:.200} is not a path") from None
        if any(map(resolved.is_relative_to, (self.state, self.output / FIRST_STATE))) or not self.serves(resolved):
            allowed = ", ".join(map(str, self.roots))
            raise BadInput(f"{path!s:.200} is outside the folders that this server may use; put it under {allowed}")
        if resolved.exists() and not (resolved.is_file() or resolved.is_dir()):
            raise BadInput(f"{path!s:.200} is a pipe or a device; give a file")
        return resolved

    def readable(self, path: PathLike) -> Path:
        """Like `inside`, for the path and for every file that reading it could open."""
        top = self.inside(path)
        if top.is_file() and _is_xml(top):
            self._check_model(top)
        waiting, seen = [top], set()
        while waiting:
            if (file := waiting.pop()) not in seen:
                seen.add(file)
                waiting += map(self.inside, islice(_named_by_log(file), MAX_FILES_REACHED))
            _check_count(top, len(seen) + len(waiting))
        return top

    def _check_model(self, model: Path) -> None:
        """Each name, in each folder where MuJoCo might look for it. One file may set the folder for another's names."""
        bases, folders, names = {model.parent}, {""}, {"_"}
        waiting, seen = {model}, set()
        while waiting:
            for file in waiting:
                for key, value in _attributes(file):
                    bases.add(file.parent)
                    (folders if key.endswith("dir") else names).add(value)
            seen |= waiting
            names |= {Path(name).name for name in names}  # as with `strippath`
            _check_count(model, len(bases) * len(folders) * len(names))
            places = [base / folder / name for base, folder, name in product(bases, folders, names)]
            waiting = {place for place in places if self.inside(place).is_file() and place.resolve() not in seen}
            bases |= {place.parent.resolve() for place in waiting if place.is_symlink()}
            waiting = {place.resolve() for place in waiting}

    def guarding(self) -> AbstractContextManager[None]:
        """A robot that is read within it is drawn without any mesh that lies outside."""
        from simlab.physics.robots.origin import guarding_files

        return guarding_files(self.readable)

    def config(self, task: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """A task's config, with each file that it names checked and made absolute."""
        task_class(task).Config.check(values, f"config of {task}")
        paths = {
            field: values.get(field) for field, file in file_fields(task).items() if file.is_path(values.get(field))
        }
        return {**values, **{field: str(self.readable(str(path))) for field, path in paths.items()}}


def _check_count(path: Path, count: int) -> None:
    if count > MAX_FILES_REACHED:
        raise BadInput(f"{path!s:.200} could lead to more than {MAX_FILES_REACHED:,} files, which is the limit")


def _is_xml(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"<", b"")


def _named_by_log(path: Path) -> Iterator[Path]:
    from simlab.recordings.hand.hug import PROPERTIES
    from simlab.recordings.joints import files_of
    from simlab.recordings.joints.bags import METADATA

    if path.is_dir():
        yield from path.iterdir()
        if (path / METADATA).is_file() and not (path / METADATA).is_symlink():
            yield from files_of(path)
    elif path.is_file() and path.suffix.lower() == ".toml":
        yield from files_of(path)
    elif path.name == METADATA:
        yield path.parent
    else:
        yield path.with_name(PROPERTIES)


def _attributes(file: Path) -> Iterator[tuple[str, str]]:
    """Whatever its suffix, a file may be included as XML, which ends at a zero byte."""
    text = os.fsdecode(read_bytes(file, MAX_ASSET_BYTES).partition(b"\0")[0])
    for key, one, other in _ATTRIBUTE.findall(text) if "<" in text else ():
        yield key, html.unescape(one or other).replace("\\", "/")
