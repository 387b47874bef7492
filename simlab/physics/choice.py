"""The one way to get an engine for a MuJoCo model."""

import copy
import warnings
from collections.abc import Sequence
from operator import attrgetter

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS

from simlab.errors import BadInput, unknown
from simlab.physics.engine import Engine, engine_request
from simlab.physics.model_fields import with_fields, write_fields
from simlab.physics.mujoco_engine import MujocoEngine, MujocoModel, Signal
from simlab.physics.mujoco_log import silence_mujoco
from simlab.physics.threads import MAX_THREADS
from simlab.physics.tree.limits import MOST_LOOSE_BODIES
from simlab.physics.tree.support import PER_WORLD, may_pile_up, unsupported_feature
from simlab.physics.tree.world_models import INPUTS, WorldModels
from simlab.validation import whole_number

ENGINES = ("auto", "warp", "mujoco")
DEVICES = ("cpu", "cuda")
MAX_WORLDS = 10_000_000


def make_engine(
    mj_model: mujoco.MjModel | MujocoModel,
    num_worlds: int,
    engine: str = "auto",
    threads: int = 1,
    parameters: Sequence[str] = (),
    device: str | None = None,
) -> Engine:
    """A batch of worlds of a model, each at rest in its initial pose.

    Args:
        mj_model: The model, which is copied. Its signals are "qpos", "qvel" and its sensors' names.
            A `MujocoModel` names its own signals and parameters.
        num_worlds: How many worlds there are.
        engine: "warp", "mujoco", or "auto". That takes `warp`, unless it does not support the model, or more than
            12 free bodies may touch each other; it then warns and takes `mujoco`. The result's `name` says which.
        threads: The most threads that advance the worlds.
        parameters: The fields that `set_model` may give each world its own values of: those of `MjModel`, such as
            "body_mass", and "mocap_pos", "mocap_quat", "qfrc_applied", "xfrc_applied" and "eq_active".
        device: "cpu", or "cuda" for the `warp` engine on an NVIDIA GPU, where `threads` has no effect.
            By default, the CPU; in a task's `make_engine`, its config's `device`.

    Raises:
        BadInput: If "warp" or "cuda" is asked for, and the model has a feature that `warp` does not support.
            If "cuda" is asked for, and there is no GPU.
    """
    request = engine_request.get()
    device = request.device if device is None else device
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    if device == "cuda" and engine == "mujoco":
        raise BadInput('device="cuda" needs engine="warp" or "auto"')
    num_worlds = whole_number(num_worlds, "num_worlds", MAX_WORLDS)
    threads = whole_number(threads, "threads", MAX_THREADS)
    silence_mujoco()
    description = with_fields(_describe(mj_model, parameters), request.fields)
    if engine == "mujoco":
        return MujocoEngine(description, num_worlds, threads)

    models = WorldModels(description, num_worlds)
    if feature := unsupported_feature(description, models):
        if device == "cuda":
            raise BadInput(f'only the warp engine runs on a GPU, and it does not support {feature}; use device="cpu"')
        if engine == "warp":
            raise BadInput(f'the warp engine does not support {feature}; use engine="mujoco" or "auto"')
        reason = f"the warp engine does not support {feature}"
    elif "warp" in (engine, request.engine) or device == "cuda" or not may_pile_up(models.model):
        from simlab.physics.tree.engine import TreeEngine

        return TreeEngine(description, models, threads, device)
    else:
        reason = (
            f"it is faster for a pile of more than {MOST_LOOSE_BODIES} free bodies; "
            'if they seldom touch each other, engine="warp" is faster'
        )
    warnings.warn(f"using the mujoco engine, since {reason}", stacklevel=2)
    return MujocoEngine(description, num_worlds, threads)


def _describe(given: mujoco.MjModel | MujocoModel, fields: Sequence[str]) -> MujocoModel:
    if isinstance(given, MujocoModel):
        if fields:
            raise BadInput("a MujocoModel names its own parameters, so give no others")
        return given._replace(model=copy.copy(given.model))
    if not isinstance(given, mujoco.MjModel):
        raise BadInput(f"mj_model must be a compiled mujoco.MjModel, not a {type(given).__name__}")
    model = copy.copy(given)
    signals = {"qpos": Signal("qpos"), "qvel": Signal("qvel")}
    for sensor in filter(lambda sensor: sensor.name, map(model.sensor, range(model.nsensor))):
        if sensor.name in signals:
            raise BadInput(f"a sensor is named {sensor.name!r}, like the signal of all joints; rename it")
        signals[sensor.name] = Signal("sensordata", slice(sensor.adr[0], sensor.adr[0] + sensor.dim[0]))
    for field in fields:
        if field not in (*INPUTS, *MODEL_FIELDS):
            raise unknown("parameter", field, PER_WORLD)
    data = mujoco.MjData(model) if fields else None
    values = {field: np.copy(attrgetter(field)(data if field in INPUTS else model)) for field in fields}
    return MujocoModel(model, signals, values, write_fields)
