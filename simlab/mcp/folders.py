"""Keeps an agent's paths inside the folders that the user named."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from simlab.errors import BadInput
from simlab.files import PathLike, read_text
from simlab.registry import TASKS

MAX_FILES_REACHED = 10_000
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
        self.state = Path(state or self.output / ".sealed").resolve()
        """Holds the secrets, so no tool may reach it."""

    def inside(self, path: PathLike) -> Path:
        """Where a path leads, with links followed."""
        try:
            resolved = (self.roots[0] / path).resolve()
        except (ValueError, RuntimeError):
            raise BadInput(f"{path!r:.200} is not a path") from None
        if resolved.is_relative_to(self.state) or not any(resolved.is_relative_to(root) for root in self.roots):
            allowed = ", ".join(map(str, self.roots))
            raise BadInput(f"{path!s:.200} is outside the folders that this server may use; put it under {allowed}")
        return resolved

    def readable(self, path: PathLike) -> Path:
        """Like `inside`, for the path and for every file that reading it could open."""
        waiting, seen = [self.inside(path)], set()
        while waiting:
            if (file := waiting.pop()) not in seen:
                seen.add(file)
                waiting += map(self.inside, islice(_named_by(file, top=self.inside(path).parent), MAX_FILES_REACHED))
            if len(seen) + len(waiting) > MAX_FILES_REACHED:
                raise BadInput(f"{path!s:.200} leads to more than {MAX_FILES_REACHED:,} files")
        return self.inside(path)

    def config(self, task: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """A task's config, with each file that it names checked and made absolute."""
        kind = TASKS[task]
        kind.configure(values, f"config of {task}")
        paths = {field: values.get(field) for field, file in kind.files.items() if file.is_path(values.get(field))}
        return {**values, **{field: str(self.readable(str(path))) for field, path in paths.items()}}


def _named_by(file: Path, top: Path) -> Iterator[Path]:
    from simlab.recordings.joints import files_of

    if file.is_dir():
        yield from file.iterdir()
        if (file / "metadata.yaml").is_file() and not (file / "metadata.yaml").is_symlink():
            yield from files_of(file)
    elif file.is_file():
        with file.open("rb") as opened:
            is_xml = opened.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        if file.suffix.lower() == ".toml":
            yield from files_of(file)
        elif is_xml:
            yield from _named_by_model(file, top)


def _named_by_model(file: Path, top: Path) -> Iterator[Path]:
    """Each file that it names, in each folder that MuJoCo might look in."""
    found = [
        (key, html.unescape(one or other).replace("\\", "/")) for key, one, other in _ATTRIBUTE.findall(read_text(file))
    ]
    folders = {"", *(value for key, value in found if key.endswith("dir"))}
    for name in {"_", *(value for key, value in found if key.startswith("file") and "://" not in value)}:
        yield from (base / folder / name for base in {file.parent, top} for folder in folders)
