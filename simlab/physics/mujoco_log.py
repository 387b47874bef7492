"""MuJoCo would print its warnings on stdout, and leave a log in the working folder."""

import mujoco


def silence_mujoco() -> None:
    """For the whole process. Its errors are still raised, and its warnings still counted."""
    log = mujoco.MjLogConfig.get()
    log.logto_console = log.logto_file = False
    log.set()
