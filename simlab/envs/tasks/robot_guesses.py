"""Well-damped gains for a search to begin with, from the stiffest that the loop allows down to soft ones.

They lie in a thin sliver of all gains, which a blind search over many joints does not find.
"""

import numpy as np

from simlab.arrays import Floats
from simlab.envs.tasks.tracking import DAMPING_GATES
from simlab.physics.robots.driven_robot import DrivenRobot
from simlab.physics.robots.sampled_loop import GAIN_FACTOR, SampledLoop

GUESSES = 31
DAMPING_RATIO = 0.55
OVERSHOOT = 0.9 * DAMPING_GATES[0].limit
SHARPNESS = 16
"""The power of the norm that stands in for the fastest mode, so that all fast modes are weighed at once."""
BACK_OFF = 0.93
ROUNDS, TRIES = 4, 12
LEAST_SPEED = 0.01
"""rad/s or m/s, so that a joint with no load and no motion gets some damping too."""


def gain_guesses(
    robot: DrivenRobot, loop: SampledLoop, torque: Floats, speed: Floats, error: Floats, shared: bool
) -> tuple[Floats, Floats]:
    """kp and kd, each (guesses, driven), for a reference's peaks of torque and speed, and each joint's gate on error.

    If the gains are `shared`, all joints get the same.
    """
    design, priority, speed = _Design(robot, loop, shared), np.ones(len(torque)), np.maximum(speed, LEAST_SPEED)
    for _ in range(1 if shared else ROUNDS):
        kd = design.most_damping(np.ones(len(torque)) if shared else design.share_out(priority, torque, speed))
        kp, kd, overshoots = design.stiffest(kd)
        if overshoots.max() <= OVERSHOOT:
            break
        priority = np.where(overshoots > OVERSHOOT, 10 * priority, priority)

    # Softer guesses scale each joint's frequency. Half of the error that they allow is sag, and half is lag.
    slack = np.geomspace(0.05, 2, GUESSES - 1)[:, None]  # as a share of the gate
    halves = kp * slack * error / 2
    scales = np.maximum(np.sqrt(torque / halves), kd * speed / halves).clip(np.minimum(0.05 / slack, 1), 1)
    scales = np.vstack([np.ones(1 if shared else len(kp)), scales.max(axis=1, keepdims=True) if shared else scales])
    return kp * scales**2, kd * scales**0.9


class _Design:
    def __init__(self, robot: DrivenRobot, loop: SampledLoop, shared: bool) -> None:
        self._loop, self._shared = loop, shared
        self._inertia = np.max([one.inertia @ robot.ratios**2 for one in loop.linearised], axis=0)
        self._dampers = robot.whole.model.dof_damping @ robot.ratios**2
        mobility = np.array([one.of_torque[np.ix_(robot.columns, robot.columns)] for one in loop.linearised])
        self._mobility = (mobility + mobility.mT) / 2
        self._fastest = 2 * loop.rate * np.sin(np.pi / (4 * loop.delay + 2)) / GAIN_FACTOR
        """1/s: a free mass turns unstable when its kd / mass reaches this."""

    def most_damping(self, kd: Floats) -> Floats:
        """In these proportions, for joints with no stiffness."""
        return kd * self._fastest / np.linalg.eigvalsh(self._mobility * np.sqrt(np.outer(kd, kd))).max()

    def share_out(self, priority: Floats, torque: Floats, speed: Floats) -> Floats:
        """Proportions of kd. Damping goes where it saves the most error for the stability that it costs."""
        kd = self._inertia
        for _ in range(60):
            rates, modes = np.linalg.eigh(self._mobility * np.sqrt(np.outer(kd, kd)))
            cost = np.einsum("pjm,pm->j", modes**2, (rates / rates.max()) ** SHARPNESS) + 1e-100
            kd = kd * self._fastest / rates.max()
            worth = priority * ((torque + kd * speed) / self._stiffness(kd)) ** 2 * kd / (kd + self._dampers) / cost
            kd = kd * np.clip(worth / np.median(worth), 1e-6, 1e6) ** (1 / (SHARPNESS + 4))
        return kd

    def stiffest(self, kd: Floats) -> tuple[Floats, Floats, Floats]:
        """The most kp for this damping, the part of `kd` that is stable with it, and each joint's overshoot."""
        kp = self._stiffness(kd)
        for _ in range(TRIES):
            if self._loop.doubled_radius(kp, kd) <= DAMPING_GATES[1].limit:
                break
            kp, kd = BACK_OFF**2 * kp, BACK_OFF * kd
        best, least = kp, np.full(len(kp), np.inf)
        for _ in range(TRIES):  # softer is not always calmer, since a joint must also hold against gravity
            overshoots = self._loop.overshoots(kp, kd)
            overshoots[:] = overshoots.max() if self._shared else overshoots
            best, least = np.where(overshoots < least, kp, best), np.minimum(overshoots, least)
            if least.max() <= OVERSHOOT:
                break
            kp = np.where(least > OVERSHOOT, kp * np.clip(0.95 * np.sqrt(OVERSHOOT / (overshoots + 1e-9)), 0.6, 1), kp)
        return best, kd, least

    def _stiffness(self, kd: Floats) -> Floats:
        damping = kd + self._dampers
        kp = np.minimum((damping / (2 * DAMPING_RATIO)) ** 2 / self._inertia, damping * self._fastest)
        return np.full(len(kp), kp.min()) if self._shared else kp
