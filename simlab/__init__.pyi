from .arrays import Bools as Bools, Floats as Floats
from .controllers.controller import Controller as Controller
from .deploy.export import export as export
from .deploy.pack import pack as pack
from .envs.assets import FileField as FileField
from .envs.config import ProblemConfig as ProblemConfig, TaskConfig as TaskConfig
from .envs.layout import Layout as Layout
from .envs.parameters import Parameter as Parameter, Parameters as Parameters
from .envs.plots import Plot as Plot
from .envs.task import Gate as Gate, Score as Score, Start as Start, Task as Task
from .envs.tasks.manipulation.cable import HeldCable as HeldCable
from .envs.tasks.manipulation.config import CableMaterial as CableMaterial, CableTaskConfig as CableTaskConfig
from .envs.tasks.manipulation.fixtures import Eyelet as Eyelet, Fixture as Fixture, Peg as Peg, Tabletop as Tabletop
from .envs.tasks.manipulation.goals import GoalObservation as GoalObservation
from .envs.tasks.manipulation.gripper import Gripper as Gripper
from .envs.tasks.manipulation.panda import PandaGripper as PandaGripper
from .envs.tasks.manipulation.task import CableTask as CableTask
from .envs.worlds import Worlds as Worlds
from .errors import BadInput as BadInput
from .live.session import LiveSession as LiveSession
from .packs.skill import load_skill as load_skill
from .packs.verify import verify_pack as verify_pack
from .physics import scene as scene
from .physics.choice import make_engine as make_engine
from .physics.engine import Engine as Engine
from .physics.mujoco_engine import MujocoEngine as MujocoEngine, MujocoModel as MujocoModel, Signal as Signal
from .physics.robots.xacro_files import allow_xacro as allow_xacro
from .registry import (
    register_controller as register_controller,
    register_problem as register_problem,
    register_task as register_task,
)
from .tuning.evaluation import Evaluation as Evaluation
from .tuning.problem import Problem as Problem
from .workflows.calibrate import calibrate as calibrate
from .workflows.calibrate_cable import calibrate_cable as calibrate_cable, load_cable as load_cable
from .workflows.compare import compare as compare
from .workflows.evaluate import evaluate as evaluate
from .workflows.identify import identify as identify
from .workflows.make_recording import make_recording as make_recording
from .workflows.qualify import qualify as qualify
from .workflows.sweep import sweep as sweep
from .workflows.train import train as train

__version__: str
