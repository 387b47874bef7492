"""What a workflow returns, and how it is saved."""

import json
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from simlab.envs.batch import all_cores
from simlab.errors import BadInput
from simlab.files import PathLike, new_run_folder, write_new
from simlab.packs.manifest import Pack
from simlab.packs.provenance import installed_versions
from simlab.packs.skill import Skill
from simlab.tuning.evidence import Episode, Evidence, Values
from simlab.tuning.traces import Traces

RUN_FILE, REPORT = "run.json", "report.html"


class Stopwatch:
    def __init__(self) -> None:
        self.started = datetime.now(UTC).isoformat(timespec="seconds")
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(time.perf_counter() - start, 4)


@dataclass
class Result:
    command: str
    evidence: Evidence
    traces: Traces = field(repr=False)
    files: dict[str, bytes] = field(repr=False)
    """What `save` writes beside run.json, by name."""
    stopwatch: Stopwatch = field(repr=False)
    facts: dict[str, Any] = field(default_factory=dict)
    """What the command reports besides the evidence."""
    pack: Pack | None = field(default=None, repr=False)
    folder: Path | None = None
    """Where it was last saved."""
    traces_file: Path | None = None
    """Where every frame of every episode went, if that was asked for."""

    @property
    def passed(self) -> bool:
        return bool(self.facts.get("passed", self.evidence.passed))

    @property
    def parameters(self) -> Values:
        return self.evidence.parameters

    @property
    def episodes(self) -> list[Episode]:
        return self.evidence.episodes

    @property
    def skill(self) -> Skill:
        if self.pack is None:
            raise BadInput(f"{self.command} freezes no skill")
        return Skill(self.pack)

    def report(self, folder: Path | None = None) -> dict[str, Any]:
        """What `--json` prints and run.json holds. Times, paths and the machine are here, and never in a pack."""
        folder = folder or self.folder
        files = {name: str(folder / name) for name in [*self.files, RUN_FILE]} if folder else {}
        return {
            "format": "simlab run",
            "version": 1,
            "command": self.command,
            **self.evidence.model_dump(mode="json", exclude={"plots", "wording"}),
            **self.facts,
            "files": files | ({"traces": str(self.traces_file)} if self.traces_file else {}),
            "started": self.stopwatch.started,
            "seconds": self.stopwatch.seconds,
            "machine": {"platform": platform.platform(), "cores": all_cores(), **installed_versions().versions},
        }

    def save(self, folder: PathLike | None = None, *, along_with: Mapping[Path, bytes] | None = None) -> Path:
        """Write every file or none, by default into a new folder under runs/. Nothing is ever overwritten."""
        place = new_run_folder(self.command) if folder is None else Path(folder)
        files = self.files | {RUN_FILE: self._run_file(place)}
        write_new({**(along_with or {}), **{place / name: content for name, content in files.items()}})
        self.folder = place
        return place

    def finish_saving(self, folder: Path) -> None:
        """Like `save`, in a folder where a process may have died while it saved the same result."""
        missing = {folder / name: content for name, content in self.files.items() if not _holds(folder / name, content)}
        if missing or not (folder / RUN_FILE).exists():
            write_new(missing | {folder / RUN_FILE: self._run_file(folder)})
        self.folder = folder

    def _run_file(self, folder: Path) -> bytes:
        return json.dumps(self.report(folder), indent=1, allow_nan=False).encode() + b"\n"


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
