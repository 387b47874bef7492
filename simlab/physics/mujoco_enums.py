"""MuJoCo's enums and flags, by the words that MJCF has for them."""

from typing import Any

import mujoco


def keyword(enum: Any, value: int) -> str:
    """Such as "hinge", for `mjtJoint` and the value of `mjJNT_HINGE`."""
    return enum(int(value)).name.partition("_")[2].lower()


def is_enabled(model: mujoco.MjModel, *flags: str) -> bool:
    """Whether the model disables none of these, such as "contact" or "gravity"."""
    return not any(model.opt.disableflags & getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}") for flag in flags)
