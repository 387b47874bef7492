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

RUN_FILE, PACK_FILE = "run.json", "skill-pack.zip"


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
            **self.evidence.model_dump(mode="json", exclude={"plots"}),
            **self.facts,
            "files": files | ({"traces": str(self.traces_file)} if self.traces_file else {}),
            "started": self.stopwatch.started,
            "seconds": self.stopwatch.seconds,
            "machine": {"platform": platform.platform(), "cores": all_cores(), **installed_versions().versions},
        }

    def save(self, folder: PathLike | None = None, *, along_with: Mapping[Path, bytes] | None = None) -> Path:
        """Write every file or none, by default into a new folder under runs/. Nothing is ever overwritten."""
        place = new_run_folder(self.command) if folder is None else Path(folder)
        files = self.files | {RUN_FILE: json.dumps(self.report(place), indent=1, allow_nan=False).encode() + b"\n"}
        write_new({**{place / name: content for name, content in files.items()}, **(along_with or {})})
        self.folder = place
        return place
