"""`simlab mcp --allow-python`: a Python workspace on the server's own environments and runs."""

import importlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.cells import CellFailed, CellWorkspace, Unencodable
from simlab.errors import BadInput
from simlab.interruption import holding
from simlab.mcp import replies
from simlab.mcp.environments import Environments
from simlab.mcp.folders import Folders
from simlab.mcp.server import Simlab
from simlab.mcp.tools import RUNS_CODE, long_call, tool
from simlab.mcp.tuning import Tuning
from simlab.validation import finite_array
from simlab.workflows.brief import described

if TYPE_CHECKING:
    from simlab.envs.batch import RestorableBatch, Saved
    from simlab.envs.single import TaskEnv
    from simlab.workflows.sealed.runs import SealedRuns

BROKEN_BY = "the caller could run Python on the server, which can read its secrets"
LIBRARIES = {"np": "numpy", "numpy": "numpy", "scipy": "scipy", "cp": "cvxpy", "cvxpy": "cvxpy"}
NEEDLESS_TOOLS = "snapshot_env", "restore_env"
SOLVER_TOLERANCE = 1e-6
"""Of a parameter's range."""


def python_server(folders: Folders, budget: int | None = None) -> MCPServer:
    simlab = Simlab(folders, budget, BROKEN_BY)
    simlab.tuning = tuning = _UnsealedTuning(folders, budget, BROKEN_BY)
    tuning.unseal()
    server = simlab.server(tool(_Python(simlab.environments, tuning).execute, RUNS_CODE))
    for name in NEEDLESS_TOOLS:
        server.remove_tool(name)
    return server


class Lab:
    """The environments that make_env opened, and the runs that start_run began."""

    def __init__(self, python: "_Python") -> None:
        self._python = python

    def env(self, name: str) -> "TaskEnv":
        """The Gymnasium environment itself: step, reset, split, snapshot, restore. A failed cell rolls it back."""
        return self._python.loans.borrow(name)

    def run(self, name: str) -> "Run":
        """A run, on the same budget and ledger as the tools."""
        return Run(self._python, name)


class Run:
    """`parameters` has each one's shape and bounds, and `gates` the most that each metric may be."""

    def __init__(self, python: "_Python", name: str) -> None:
        self._python, self._run = python, python.tuning.runs[name]
        self.parameters = described(self._run.problem.parameters)
        self.gates = {gate.metric: gate.limit for gate in self._run.problem.gates}
        self.residuals: Floats = np.zeros((0, 0))

    @property
    def budget_left(self) -> int:
        return self._run.left

    def data(self) -> dict[str, Any]:
        """Identification's training data. Free.

        `regressor` (recordings, rows, joints, coefficients) @ coefficients predicts `torque` (recordings, rows,
        joints), in N·m. The joints' states have the torque's shape. The coefficients are ten for each link: mass,
        mass times centre (3), and inertia about the link's origin (xx, yy, zz, xy, xz, yz). Then come every joint's
        viscous friction, Coulomb friction, bias and armature, one kind after another.

        A link is valid if its pseudo-inertia is positive definite, and half the trace of its inertia is at most its
        mass times the square of `gyration` (m).
        """
        problem = self._identification()
        with holding(self._run.busy):
            arrays = {name: array.copy() for name, array in problem.training_data().items()}
        return arrays | {"gyration": problem.bounds.gyration}

    def from_linear(self, coefficients: ArrayLike) -> dict[str, Any]:
        """The parameters of identification's linear coefficients. What a solver left just past a bound is put on it."""
        from simlab.identification.dynamics import Dynamics

        problem, linear = self._identification(), finite_array(coefficients, "the coefficients")
        parameters, links = problem.parameters, problem.bounds.links
        if linear.shape != parameters.start.shape:
            raise BadInput(f"the coefficients must have shape {parameters.start.shape}, not {linear.shape}")
        if np.any(linear[: 10 * links : 10] <= 0):
            raise BadInput("each link's mass, the first of its ten coefficients, must be positive; constrain the fit")
        found = parameters.layout.join(Dynamics.from_linear(linear, links)._asdict())
        inside = np.clip(found, parameters.low, parameters.high)
        near = np.abs(found - inside) <= SOLVER_TOLERANCE * (parameters.high - parameters.low)
        return parameters.values(np.where(near, inside, found))

    def evaluate(self, *candidates: Mapping[str, ArrayLike]) -> list[dict[str, Any]]:
        """Try candidates on the training cases, at a cost of 1 each. A candidate maps each parameter to its value.

        Gives each one's `candidate` number, `cost`, `failures`, `metrics` and `margins`. For calibration and
        identification, the run's `residuals` is then (candidates, count).
        """
        if not candidates:
            raise BadInput("give at least one candidate")
        tried, found = self._run.evaluate(np.array([self._run.vector(one) for one in candidates]))
        self.residuals = found.residuals
        return [
            {"candidate": one.number, "cost": one.cost, "failures": one.failures, "metrics": one.metrics}
            | {"margins": replies.margins(self._run, one.metrics)}
            for one in tried
        ]

    def submit(self, parameters: dict[str, Any] | None = None) -> dict[str, Any]:
        """Works once, like the tool. By default it submits the best candidate."""
        return self._python.tuning.submit(self._run.name, self._python.context, parameters=parameters).model_dump()

    def _identification(self) -> Any:
        from simlab.identification.problem import Identification

        if not isinstance(self._run.problem, Identification):
            raise BadInput(f"{self._run.problem.spec.task} has no regressor; only identification is linear")
        return self._run.problem


class _Python:
    context: Context
    """That of the cell that is running."""

    def __init__(self, environments: Environments, tuning: "_UnsealedTuning") -> None:
        self.tuning, self.loans = tuning, _Loans(environments)
        self._workspace, self._lock, self._lab = CellWorkspace(), Lock(), Lab(self)

    def execute(self, code: str, context: Context, reset_namespace: bool = False) -> CallToolResult:
        """Run Python on the server. Definitions persist. Returns the last expression, or `result` if the code sets it,
        and what was printed. np, scipy and cp (cvxpy) are there. lab.env(name) is an open Gymnasium environment, with
        snapshot() and restore(). r = lab.run(name) has parameters, gates, budget_left, evaluate(*candidates) and
        submit(parameters); for identification, data() has `regressor` and `torque`, and from_linear(coefficients)
        gives parameters. See help(r). If the code raises, environments are rolled back; spent budget stays spent.
        """
        cell = self._workspace.compile(code)
        with long_call(context), holding(self._lock):
            if reset_namespace:
                self._workspace.clear()
            self.context = context
            self._bind(code)
            self.tuning.unseal()
            try:
                with self.loans.rolled_back_on_failure():
                    reply = self._workspace.run(cell)
            except CellFailed as failure:
                undone = f"Rolled back: {', '.join(self.loans.names)}. " if self.loans.names else ""
                raise ToolError(f"{failure}\n{undone}Variables, files, spent budget and submissions stay.") from None
            except Unencodable as error:
                raise ToolError(str(error)) from None
            finally:
                self.tuning.unseal()
        text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
        return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=reply)

    def _bind(self, code: str) -> None:
        """A library is loaded by the first cell that names it, since cvxpy takes a second."""
        names = self._workspace.names
        for name in LIBRARIES.keys() & re.findall(r"\w+", code) - names.keys():
            names[name] = importlib.import_module(LIBRARIES[name])
        names["lab"] = self._lab


class _Loans:
    """The environments that cells have asked for. Any later cell may reach one through a variable."""

    def __init__(self, environments: Environments) -> None:
        self._environments, self._locks = environments, ExitStack()
        self._held: dict[str, tuple[TaskEnv, RestorableBatch, tuple[Saved, Floats]]] = {}
        self.names: list[str] = []

    def borrow(self, name: str) -> "TaskEnv":
        """The tools wait for it until the cell ends."""
        if name not in self._held:
            env = self._locks.enter_context(self._environments.using(name))
            self._held[name] = env, env.batch, env.batch.__getstate__()
        return self._held[name][0]

    @contextmanager
    def rolled_back_on_failure(self) -> Iterator[None]:
        with self._locks:
            try:
                for name in self.names:
                    with suppress(BadInput):  # it has been closed
                        self.borrow(name)
                yield
            except CellFailed:
                for env, batch, state in self._held.values():
                    env.batch = batch
                    batch.__setstate__(state)
                raise
            finally:
                self.names, self._held = list(self._held), {}


class _UnsealedTuning(Tuning):
    """Breaks the seals whenever it turns to the ledger, as another server may have started a run there since."""

    @property
    def runs(self) -> "SealedRuns":
        self.unseal()
        return super().runs

    def unseal(self) -> None:
        super().runs.ledger.break_seals(BROKEN_BY)
