"""MuJoCo's quaternions, (w, x, y, z), to and from rotation matrices, one at a time and rounded as MuJoCo rounds."""

import mujoco
import numpy as np

from simlab.arrays import Floats


def to_matrix(quaternion: Floats) -> Floats:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def to_quaternion(matrix: Floats) -> Floats:
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, matrix.ravel())
    return quaternion
