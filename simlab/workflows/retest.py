"""What `compare` and `sweep` share: frozen skills run again on fresh seeds, and the report and page of that."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any

from simlab.controllers.random_actions import RANDOM
from simlab.envs.assets import Assets
from simlab.envs.seeds import Seeds, format_seeds, parse_seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike, check_writable, folder_of, new_run_folder, paths_in, write_new
from simlab.interruption import StageProgress
from simlab.packs.skill import Skill, load_skill
from simlab.replay.page import render_page
from simlab.tuning.assessment import evidence_of
from simlab.tuning.cluster import OnCluster
from simlab.tuning.cluster.connection import connected
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import UNKNOWN_TRAINING, Evidence
from simlab.tuning.problem import Baseline
from simlab.workflows.result import REPORT, RUN_FILE, Stopwatch
from simlab.workflows.stored_policy import StoredPolicy

FIRST_FRESH_SEED, FRESH_SEEDS = 10_000, 100


@dataclass
class Retest:
    """What `simlab.compare` and `simlab.sweep` return."""

    command: str
    data: dict[str, Any] = field(repr=False)
    stopwatch: Stopwatch = field(repr=False)
    folder: Path | None = None
    """Where it was last saved."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each pack of a comparison, or each point of a sweep."""
        return self.data["rows"]

    def report(self, folder: Path | None = None) -> dict[str, Any]:
        """What `--json` prints and run.json holds."""
        folder = folder or self.folder
        files = {name: str(folder / name) for name in (REPORT, RUN_FILE)} if folder else {}
        times = {"started": self.stopwatch.started, "seconds": self.stopwatch.seconds}
        return {"format": "simlab run", "version": 1, "command": self.command, **self.data, "files": files, **times}

    def page(self) -> str:
        shown = {"version": 1, "seeds_written": format_seeds(self.data["seeds"]), **self.data}
        return render_page(f"{self.command}.html", shown)

    def save(self, folder: PathLike | None = None) -> Path:
        """Write both files or none, by default into a new folder under runs/. Nothing is ever overwritten."""
        place = new_run_folder(self.command) if folder is None else Path(folder)
        report = json.dumps(self.report(place), indent=1, allow_nan=False) + "\n"
        write_new({place / REPORT: self.page().encode(), place / RUN_FILE: report.encode()})
        self.folder = place
        return place

    def saved(self, output: Output | None) -> "Retest":
        if output is not None:
            self.save(folder_of(output))
        return self


def check_output(output: Output | None) -> None:
    check_writable(paths_in(output, [REPORT, RUN_FILE]))


def driving_skill(pack: Skill | PathLike) -> Skill:
    skill = pack if isinstance(pack, Skill) else load_skill(pack)
    if skill.task is None:
        raise BadInput(f"a pack of {skill.spec.task} holds a fitted model, and no skill that drives a task")
    return skill


def fresh_seeds(skills: Sequence[Skill], given: Seeds | None) -> list[int]:
    """Those given, or else some that none of the skills was trained or tested on."""
    used = {seed for skill in skills for seed in (*skill.spec.training_seeds, *skill.spec.held_out_seeds)}
    fresh = (seed for seed in count(FIRST_FRESH_SEED) if seed not in used)
    return list(islice(fresh, FRESH_SEEDS)) if given is None else parse_seeds(given)


def seed_cautions(skill: Skill, seeds: Sequence[int]) -> list[str]:
    uses = {"trained": skill.spec.training_seeds, "tested": skill.spec.held_out_seeds}
    seen = {use: sorted(set(seeds) & set(own)) for use, own in uses.items()}
    cautions = [f"Not fresh: it was {use} on seeds {format_seeds(own)}" for use, own in seen.items() if own]
    return cautions + [UNKNOWN_TRAINING] * skill.history.has_unknown_seeds


def skill_in(
    skill: Skill,
    task: str,
    config: Mapping[str, object],
    assets: Assets,
    threads: int | None,
    changes: Mapping[str, Any] = {},
) -> Baseline:
    """The skill in this task and config, with any `changes` to its own parameters."""
    stored = StoredPolicy.read(skill)._replace(values={**skill.parameters, **changes})
    problem = stored.problem(task, config, assets, threads=threads, as_configured=True)
    return Baseline(problem, stored.candidate_in(problem))


def run_each(
    entrants: list[Baseline], seeds: Sequence[int], ray: str | None, progress: StageProgress
) -> Iterator[tuple[Evaluation, Evidence]]:
    """Empties the list as it goes, so that only one's worlds are in memory."""
    total = len(entrants)
    with nullcontext() if ray is None else connected(ray):
        for done in range(total):
            progress(f"Running {done + 1} of {total}, on {len(seeds):,} seeds", done / total)
            problem = (result := entrants.pop(0)).problem
            chance = {name: one for name, one in problem.baselines().items() if one.problem.spec.controller == RANDOM}
            evaluations = {  # a return's gate is to beat random actions
                name: (own if ray is None else OnCluster(own)).evaluate(candidate[None], seeds)
                for name, (own, candidate) in ({"result": result} | chance).items()
            }
            yield evaluations["result"], evidence_of(problem, {}, evaluations)


def row_of(evidence: Evidence) -> dict[str, Any]:
    plain = evidence.plain()
    failures = Counter(one.reason for one in evidence.episodes if one.success is False and one.same_as is None)
    return {
        **{name: plain[name] for name in ("passed", "gates", "labels")},
        "summary": plain["summary"]["result"],
        "random_actions": plain["summary"].get(RANDOM) or plain["summary"].get("baseline"),
        "failures": dict(failures.most_common()),
    }


def shared_labels(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    return [label for label in rows[0]["labels"] if all(label in row["labels"] for row in rows)]
