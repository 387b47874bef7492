"""A `SolverMuJoCo` with a fixed number of worlds, its lanes, in which any worlds of a batch can take turns.

Launching the solver's kernels from Python costs a hundred times what they compute. So a whole rollout is captured
once as a graph, with the loop over its steps inside, and Warp replays that in native code.
"""

from collections.abc import Mapping

import mujoco
import newton
import numpy as np
import warp as wp
from newton.solvers import SolverMuJoCo

from simlab.arrays import Floats
from simlab.physics.robots.newton_model import newton_model
from simlab.physics.robots.robot import PAYLOAD
from simlab.physics.warp_runtime import loading_kernels, warp_lock

wp.set_module_options({"enable_backward": False})

RECORDED_STEPS = 100
"""The most steps in one replay of the graph."""
JOINT_FIELDS = {
    "kp": "joint_target_ke",
    "kd": "joint_target_kd",
    "damping": "joint_damping",
    "friction": "joint_friction",
}
REMAINING, TAKEN = 0, 1  # the entries of the clock


@wp.kernel
def _feed(clock: wp.array[int], targets: wp.array2d[float], target: wp.array[float]) -> None:
    for i in range(target.shape[0]):
        target[i] = targets[clock[TAKEN], i]


@wp.kernel
def _record(clock: wp.array[int], q: wp.array[float], qd: wp.array[float], tape: wp.array3d[float]) -> None:
    for i in range(q.shape[0]):
        tape[0, clock[TAKEN], i] = q[i]
        tape[1, clock[TAKEN], i] = qd[i]
    clock[TAKEN] += 1
    clock[REMAINING] -= 1


class Lanes:
    def __init__(self, robot: mujoco.MjSpec, timestep: float, count: int) -> None:
        with loading_kernels("Newton's solver (up to a minute)"), wp.ScopedDevice("cpu"):
            self._model = model = newton_model(robot, count)
            joints = model.joint_dof_count // count
            self._solver = SolverMuJoCo(
                model,
                integrator="implicitfast",
                disable_contacts=True,
                disable_sensors=True,
                nconmax=0,
                njmax=3 * joints + len(robot.equalities),  # friction, and two limits
            )
            self._solver.mjw_model.opt.warn_overflow = 0  # its kernels would print on stdout
            self._capture(timestep)

        motion = self._state.joint_q, self._state.joint_qd, self._solver.mjw_data.qacc_warmstart
        self._motion = [array.numpy().reshape(count, joints) for array in motion]
        self._fields = {
            name: getattr(model, field).numpy().reshape(count, joints) for name, field in JOINT_FIELDS.items()
        }
        if PAYLOAD in model.body_label:
            payload = slice(model.body_label.index(PAYLOAD), None, model.body_count // count)
            self._fields[PAYLOAD] = model.body_mass.numpy()[payload]
            self._inertia = model.body_inertia.numpy()[payload]
            self._first_mass, self._first_inertia = self._fields[PAYLOAD][0], self._inertia[0].copy()

    def roll(self, parameters: Mapping[str, Floats], motion: Floats, targets: Floats) -> Floats:
        """Take a step for each of `targets` (lanes, steps, joints).

        `motion` (lanes, 3, joints) holds positions, velocities and the solver's warm start, and is updated.
        Returns positions and velocities after each step: (2, lanes, steps, joints).
        """
        self._adopt(parameters)
        for part, array in enumerate(self._motion):
            array[:] = motion[:, part]
        tape = np.empty((2, *targets.shape))
        for start in range(0, targets.shape[1], RECORDED_STEPS):
            steps = min(targets.shape[1] - start, RECORDED_STEPS)
            self._targets[:, :steps] = targets[:, start : start + steps]
            self._clock[:] = steps, 0
            _replay(self._rollout)
            tape[:, :, start : start + steps] = self._tape[:, :, :steps]
        for part, array in enumerate(self._motion):
            motion[:, part] = array
        return tape

    def _adopt(self, parameters: Mapping[str, Floats]) -> None:
        """Write the parameters that differ from the lanes' own, and have the solver take them up."""
        changed = [
            name
            for name, values in parameters.items()
            if values.astype(np.float32).tobytes() != self._fields[name].tobytes()
        ]
        for name in changed:
            self._fields[name][:] = parameters[name]
        if PAYLOAD in changed:
            self._inertia[:] = np.multiply.outer(self._fields[PAYLOAD] / self._first_mass, self._first_inertia)
            _replay(self._masses_changed)
        if changed:
            _replay(self._joints_changed)

    def _capture(self, timestep: float) -> None:
        model, solver, control = self._model, self._solver, self._model.control()
        self._state = state = model.state()
        clock = wp.zeros(2, int)
        targets, tape = (wp.zeros((*parts, RECORDED_STEPS, model.joint_dof_count), float) for parts in ((), (2,)))
        self._clock = clock.numpy()
        by_world = RECORDED_STEPS, model.world_count, -1
        self._targets = targets.numpy().reshape(by_world).swapaxes(0, 1)  # (lanes, steps, joints)
        self._tape = tape.numpy().reshape(2, *by_world).swapaxes(1, 2)  # (2, lanes, steps, joints)

        def step() -> None:
            wp.launch(_feed, 1, [clock, targets, control.joint_target_q])
            solver.step(state, state, control, None, timestep)
            wp.launch(_record, 1, [clock, state.joint_q, state.joint_qd, tape])

        with wp.ScopedCapture() as rollout:
            wp.capture_while(clock, step)
        with wp.ScopedCapture() as joints:
            solver.notify_model_changed(newton.ModelFlags.JOINT_DOF_FORCE_PROPERTIES)
        with wp.ScopedCapture() as masses:
            solver.notify_model_changed(newton.ModelFlags.BODY_INERTIAL_PROPERTIES)
        self._rollout, self._joints_changed, self._masses_changed = rollout.graph, joints.graph, masses.graph


def _replay(graph: wp.Graph) -> None:
    with warp_lock:
        wp.capture_launch(graph)
