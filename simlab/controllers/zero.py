"""The controller that does nothing."""

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller


class Zero(Controller):
    """Every action is zero."""

    def __call__(self, observations: Floats) -> Floats:
        return np.zeros((len(observations), self.task.action_size))
