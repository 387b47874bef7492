"""The problems whose answer is a model, and how a run's config names the files that their commands take."""

from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from simlab.envs.assets import file_fields, read_config
from simlab.errors import BadInput
from simlab.tuning.problem import Problem
from simlab.workflows.modelling import Modelling, Sources

TEST = "test"
WORK = {
    "PandaCalibration-v0": "panda_calibration:PandaCalibrating",
    "PandaIdentification-v0": "identify:Identifying",
    "ArmIdentification-v0": "identify:Identifying",
    "ServoCalibration-v0": "calibrate:ServoCalibrating",
    "CableCalibration-v0": "calibrate_cable:CableCalibrating",
}


def modelling(task: str, sources: Sources) -> Modelling[Any] | None:
    return resolve_name(f"simlab.workflows.{WORK[task]}")(task, sources) if task in WORK else None


def recordings_field(task: str) -> str | None:
    """The config field that takes a path, or a list of them, to fit to. `TEST` then takes those to hold out."""
    return next((field for field in file_fields(task) if field != "model"), None) if task in WORK else None


def take_sources(task: str, config: Mapping[str, Any]) -> tuple[dict[str, Any], Sources]:
    """The config without its recordings, and the files that it names."""
    if (field := recordings_field(task)) is None:
        return dict(config), Sources()
    recordings, tests = (_paths(key, config.get(key)) for key in (field, TEST))
    if not recordings and (tests or field == "recordings"):
        raise BadInput(f"config of {task}: {field} is missing; give the path of a recording, or a list of paths")
    rest = {key: value for key, value in config.items() if key not in (field, TEST)}
    return rest, Sources(recordings, tests, config.get("model", "panda"))


def checked(task: str, sources: Sources, readable: Callable[[Path], Path]) -> Sources:
    """With each path as `readable` gives it, which refuses one that may not be read."""
    recordings, tests = ([str(readable(Path(path))) for path in paths] for paths in sources[:2])
    is_file = "model" in (files := file_fields(task)) and sources.model not in files["model"].built_in
    return Sources(recordings, tests, str(readable(Path(sources.model))) if is_file else sources.model)


def check_same_model(problem: Problem[Any], sources: Sources) -> None:
    """An export starts from the model's own file, which must still be the one that was fitted."""
    if "model" in (config := problem.spec.config):
        now = read_config(problem.spec.task, {**config, "model": sources.model}, problem.assets)[0]
        if now.model != config["model"]:
            raise BadInput(f"{sources.model} has changed since the run began")


def _paths(field: str, given: object) -> list[str]:
    paths = [given] if isinstance(given, str) else [] if given is None else given
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise BadInput(f"{field} must be a path or a list of paths, not {given!r:.60}")
    return paths
