"""Each joint's own errors, so that one that sags cannot hide among many that track well."""

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.envs.task import Gate
from simlab.envs.tasks.pooling import QUANTILE
from simlab.envs.worlds import Worlds

JOINT_ALLOWANCE = 2.0
"""How many times the pooled gates one joint may err, unless it is too weak for the reference."""
SLIDE_SHARE = 0.045
"""Of its travel: the RMS error that a slide may have. A gate that suits radians would pass a gripper that is stuck."""


class JointErrors:
    """Holds each joint to a gate on its RMS error and one on its 95th percentile. Put its `memory` in the task's.

    The task's kernel adds up each joint's squared errors there, and counts those above the joint's `p95`.
    """

    def __init__(self, rmse: Gate, p95: Gate, saturated: Bools, travel: Floats) -> None:
        """From the pooled gates, and the joints whose drives cannot give what the reference needs.

        `travel` is each slide's, m, and infinite for a hinge. An `rmse` looser than the usual loosens its gate too.
        """
        self._saturated, self.p95 = saturated, np.where(saturated, 1, JOINT_ALLOWANCE) * p95.limit
        self._travel = travel
        self.memory = {"joint_squares": saturated.shape, "joint_misses": saturated.shape}
        self.gates = [
            Gate("joint_rmse", JOINT_ALLOWANCE * rmse.limit, rmse.unit),
            Gate("joint_miss_share", round(1 - QUANTILE, 9)),
            *[rmse._replace(metric="saturated_rmse")] * bool(saturated.any()),
            *[Gate("slide_error_share", max(SLIDE_SHARE, rmse.limit))] * bool(np.isfinite(travel).any()),
        ]

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        steps = np.maximum(worlds["steps"], 1)
        each = np.sqrt(worlds["joint_squares"].T / steps)  # (joints, worlds)
        largest = each.max(axis=0)
        against_gate = each / np.minimum(self._travel, JOINT_ALLOWANCE)[:, None]
        metrics = {
            "joint_rmse": largest,
            "joint_miss_share": worlds["joint_misses"].max(axis=1) / steps,
            # Rounding, which differs between machines, must not decide between a robot's left and right.
            "worst_joint": np.argmax(against_gate >= 0.9999 * against_gate.max(axis=0), axis=0),
        }
        if self._saturated.any():
            metrics["saturated_rmse"] = each[self._saturated].max(axis=0)
        if np.isfinite(self._travel).any():
            metrics["slide_error_share"] = (each / self._travel[:, None]).max(axis=0)
        return {name: np.where(np.isnan(largest), np.nan, values) for name, values in metrics.items()}
