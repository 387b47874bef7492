"""How PD drives behave in a real controller, which computes each torque from a sample that is already old.

The tasks' own physics damps implicitly, and so forgives gains that would shake a robot. Here the robot is linearised
about some poses, and each sample is one step of MuJoCo's Euler integrator. What torque limits and dry friction do to a
step is estimated for each joint alone.
"""

from collections import defaultdict
from copy import copy
from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput

GAIN_FACTOR = 2.1
"""Gains are tested this much stronger: doubled, and a little more for poses between those that are tried."""
SMALL_STEP = 0.05
"""rad or m. Its size matters only to a drive that reaches its torque limit."""
COASTING_MARGIN = 1.4
"""A light joint with a strong damper coasts farther than the estimate for dry friction says."""
LONGEST_RESPONSE = 10.0
"""s."""
LOOKS_PER_OCTAVE = 8
"""How often a step response is looked at while its time doubles."""
DIVERGED = 1e6
"""The overshoot of a loop that is unstable."""
MOST_STATES = 800
"""Of one part of a robot: two for each joint, and one for each torque that is on its way."""
REMEMBERED_GAINS = 4096
_NUDGE = 1e-6

Disable = mujoco.mjtDisableBit


class Linearised(NamedTuple):
    """A robot at rest in one pose. Each matrix is (nv, nv), and gives accelerations."""

    of_torque: Floats
    of_velocity: Floats
    of_position: Floats
    """Through springs and equalities."""
    of_gravity: Floats
    """What position adds through gravity."""
    inertia: Floats
    """(nv,): of each joint while the others are held."""
    load: Floats
    """(nv,): the torques that hold the pose."""


class Damping(NamedTuple):
    overshoot: float
    """The largest share by which a joint overshoots a small step of its target."""
    doubled_radius: float
    """The largest factor by which a disturbance grows in each sample, under gains `GAIN_FACTOR` times as strong."""


class _Plants(NamedTuple):
    """Independent parts of the robot that are of one size: in each pose, with gravity and without."""

    transition: Floats
    """(plants, 2n, 2n): from positions and velocities to those one sample later."""
    input: Floats
    """(plants, 2n, m): likewise from the drives' torques. The driven joints are the first m of the n."""
    drives: Ints
    """(plants, m): which drives those are."""


class SampledLoop:
    def __init__(
        self,
        model: mujoco.MjModel,
        poses: Floats,
        driven: Ints,
        rate: float,
        delay: int,
        *,
        passive: Ints | None = None,
        torque_limits: Floats | None = None,
        parts: Ints | None = None,
    ) -> None:
        """`driven` and `passive` are degrees of freedom, `rate` is in Hz, and `delay` in samples.

        `torque_limits` is (drives, 2). `parts` (nv,) labels parts to judge apart; by default the uncoupled ones.
        """
        self.rate, self.delay, self._driven = rate, delay, driven
        self.linearised = _linearise(model, poses, 1 / rate, passive)
        if parts is None:
            coupled = np.any([matrix != 0 for one in self.linearised for matrix in one[:4]], axis=0)
            parts = np.linalg.matrix_power(coupled | coupled.T, model.nv).argmax(axis=1)
        if np.max(2 * np.bincount(parts) + delay * np.bincount(parts[driven], minlength=parts.max() + 1)) > MOST_STATES:
            raise BadInput(
                f"the loop has more than the limit of {MOST_STATES} states, which is 2 + loop_delay for each joint; "
                "drive fewer `joints`, or give a slower `loop_rate` with a shorter `loop_delay`"
            )
        self._plants = _plants(self.linearised, driven, parts, 1 / rate)
        self._limits, self._dampers = torque_limits, model.dof_damping[driven]
        coasting = model.dof_solref[:, 0].clip(0) * model.dof_solimp[:, 1] / 2 + (delay + 0.5) / rate
        self._coasting_time = np.where(model.dof_frictionloss > 0, COASTING_MARGIN * coasting, 0)[driven]
        self._known: dict[bytes, Damping] = {}

    def damping(self, kp: Floats, kd: Floats) -> Damping:
        """For gains of shape (drives,)."""
        if (found := self._known.get(key := kp.tobytes() + kd.tobytes())) is None:
            if len(self._known) >= REMEMBERED_GAINS:
                self._known.clear()
            found = self._known[key] = Damping(float(self.overshoots(kp, kd).max()), self.doubled_radius(kp, kd))
        return found

    def overshoots(self, kp: Floats, kd: Floats) -> Floats:
        """(drives,)."""
        with np.errstate(all="ignore"):
            found = np.maximum(self._saturated_overshoots(kp, kd), self._coasting_overshoots(kp, kd))
            for plants in self._plants:
                np.maximum.at(found, plants.drives, self._linear_overshoots(plants, kp, kd))
        return np.nan_to_num(found, nan=DIVERGED).clip(0, DIVERGED)

    def doubled_radius(self, kp: Floats, kd: Floats) -> float:
        stronger = (self._closed(plants, GAIN_FACTOR * kp, GAIN_FACTOR * kd)[0] for plants in self._plants)
        return float(max(np.abs(np.linalg.eigvals(transition)).max() for transition in stronger))

    def _closed(self, plants: _Plants, kp: Floats, kd: Floats) -> tuple[Floats, Floats]:
        """The closed loop's transition, and its input from the targets. The torques on their way join the state."""
        count, size, drives = plants.input.shape
        kp, kd, each = kp[plants.drives], kd[plants.drives], np.arange(drives)
        command = np.zeros((count, drives, size + drives))  # from the state, then from the targets
        command[:, each, each], command[:, each, size // 2 + each], command[:, each, size + each] = -kp, -kd, kp
        if not self.delay:
            applied = plants.input @ command
            return plants.transition + applied[..., :size], applied[..., size:]
        whole = size + self.delay * drives
        transition, targets = np.zeros((count, whole, whole)), np.zeros((count, whole, drives))
        transition[:, :size, :size], transition[:, :size, size : size + drives] = plants.transition, plants.input
        transition[:, size:-drives, size + drives :] = np.eye(whole - size - drives)
        transition[:, -drives:, :size], targets[:, -drives:] = command[..., :size], command[..., size:]
        return transition, targets

    def _linear_overshoots(self, plants: _Plants, kp: Floats, kd: Floats) -> Floats:
        """Past the target or the joint's own resting place, whichever is nearer. The stride doubles as time goes on."""
        stride, from_rest = self._closed(plants, kp, kd)
        state, seen = np.zeros_like(from_rest), []
        for _ in range(int(np.log2(LONGEST_RESPONSE * self.rate / LOOKS_PER_OCTAVE)) + 1):
            for _ in range(LOOKS_PER_OCTAVE):
                state = stride @ state + from_rest
                seen.append(state.diagonal(axis1=1, axis2=2).copy())
            stride, from_rest = stride @ stride, stride @ from_rest + from_rest
            if not 1e-6 < np.abs(stride).max() < np.inf:
                break
        return np.abs(seen).max(axis=0) / np.clip(seen[-1], 1 / DIVERGED, 1) - 1

    def _saturated_overshoots(self, kp: Floats, kd: Floats) -> Floats:
        """A drive at its limit speeds up until kd·speed matches kp·error, and may then be unable to stop in time."""
        if self._limits is None:
            return np.zeros(len(kp))
        inertia = np.array([one.inertia[self._driven] for one in self.linearised])
        load = np.array([one.load[self._driven] for one in self.linearised])
        spare = np.array([self._limits[:, 1] - load, load - self._limits[:, 0]])  # (directions, poses, drives)
        pushing, braking, lead = spare / inertia, spare[::-1] / inertia, kd / kp - self.delay / self.rate
        speed = np.sqrt((pushing * lead) ** 2 + 2 * pushing * SMALL_STEP) - pushing * lead
        beyond = speed**2 / (2 * braking) - speed * lead
        saturates = (kp * SMALL_STEP > spare.min(axis=0)) & (spare.min(axis=0) > 0) & np.isfinite(beyond)
        return np.where(saturates, beyond, 0).max(axis=(0, 1)) / SMALL_STEP

    def _coasting_overshoots(self, kp: Floats, kd: Floats) -> Floats:
        """MuJoCo's dry friction resists a stop that is quicker than its own time constant. So a joint that is halfway,
        at the speed where its damping matches its error, coasts on for that long, and for the loop's delay.
        """
        return (self._coasting_time * kp / np.maximum(kd + self._dampers, 1e-12) - 1) / 2


def _linearise(model: mujoco.MjModel, poses: Floats, period: float, passive: Ints | None) -> list[Linearised]:
    """Whether a passive joint topples is none of the drives' doing, so gravity is kept off those."""
    model = copy(model)
    model.opt.timestep, model.opt.jacobian = period, mujoco.mjtJacobian.mjJAC_DENSE
    for flag in (Disable.mjDSBL_CONTACT, Disable.mjDSBL_LIMIT, Disable.mjDSBL_FRICTIONLOSS):
        model.opt.disableflags |= flag
    data, found = mujoco.MjData(model), []

    def forces(pose: Floats, nudge: Floats, velocity: Floats) -> Floats:
        """Of gravity, of springs, and of dampers."""
        data.qpos, data.qvel = pose, velocity
        mujoco.mj_integratePos(model, data.qpos, nudge, 1)
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        return np.array([data.qfrc_gravcomp - data.qfrc_bias, data.qfrc_spring, data.qfrc_damper + data.qfrc_fluid])

    for pose in poses:
        rest, nudges, mass = np.zeros(model.nv), _NUDGE * np.eye(model.nv), np.zeros((model.nv, model.nv))
        slopes = [(forces(pose, nudge, nudge) - forces(pose, -nudge, -nudge)) / (2 * _NUDGE) for nudge in nudges]
        gravity, springs, dampers = np.transpose(slopes, (1, 2, 0))
        if passive is not None:
            gravity[passive, :] = gravity[:, passive] = 0
        load = -forces(pose, rest, rest).sum(axis=0)
        mujoco.mj_fullM(model, data, mass)

        # An equality is a stiff spring and damper that also adds inertia. Dampers of the joints act implicitly.
        rows = data.efc_J.reshape(-1, model.nv)
        weighted, (stiffness, damping, impedance, _) = rows.T * data.efc_D, data.efc_KBIP.reshape(-1, 4).T
        response = np.linalg.solve(mass - period * dampers, mass) @ np.linalg.inv(mass + weighted @ rows)
        of_velocity = response @ (dampers - weighted * damping @ rows)
        of_position = response @ (springs - weighted * stiffness * impedance @ rows)
        found.append(Linearised(response, of_velocity, of_position, response @ gravity, mass.diagonal(), load))
    return found


def _plants(linearised: list[Linearised], driven: Ints, parts: Ints, period: float) -> list[_Plants]:
    """A controller may compensate gravity or not, so both must do."""
    by_size = defaultdict(list)
    for part in np.unique(parts[driven]):
        drives = np.flatnonzero(parts[driven] == part)
        dofs = np.r_[driven[drives], np.setdiff1d(np.flatnonzero(parts == part), driven)]
        own, same = np.ix_(dofs, dofs), np.eye(len(dofs))
        for one in linearised:
            has_gravity = np.abs(one.of_gravity[own]).max() > 1e-4
            for of_position in [one.of_position, one.of_position + one.of_gravity][: 1 + has_gravity]:
                velocity = np.hstack([period * of_position[own], same + period * one.of_velocity[own]])
                position = np.hstack([same, 0 * same]) + period * velocity
                push = period * one.of_torque[own][:, : len(drives)]
                plant = np.vstack([position, velocity]), np.vstack([period * push, push]), drives
                by_size[len(dofs), len(drives)].append(plant)
    return [_Plants(*map(np.array, zip(*plants, strict=True))) for plants in by_size.values()]
