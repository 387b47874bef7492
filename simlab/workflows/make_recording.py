"""A synthetic recording, to try the calibration on before you have a real one."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from simlab.errors import BadInput
from simlab.files import PathLike, check_writable, write_new
from simlab.recordings.synthetic_cable import DENSITY, cable_mass, cable_recording, draw_cable

FILE = "synthetic-cable.csv"


def make_recording(output: PathLike | None = None, *, seed: int = 0) -> dict[str, Any]:
    """Simulate two grippers that wave a cable, and write its 11 markers as a motion capture system would.

    Args:
        output: The table, by default synthetic-cable.csv. It gets five clips of 3 s at 100 Hz, with 0.3 mm of noise.
        seed: Draws the cable's stiffness and damping, and the grippers' paths.

    Returns:
        `files`; the `mass` and the `held` markers, which `calibrate_cable` needs; and the `truth` that it should find.
    """
    if seed < 0:
        raise BadInput(f"the seed must be 0 or more, not {seed}")
    check_writable([path := Path(output or FILE)])
    truth = draw_cable(seed)
    recording = cable_recording(truth["stiffness"], truth["damping"], seed, clips=5)
    clips, frames, markers, _ = recording["positions"].shape
    clip, frame = np.divmod(np.arange(clips * frames), frames)
    rows = np.column_stack([clip, frame * recording["dt"], recording["positions"].reshape(len(clip), -1)])
    names = ["clip", "time", *(f"m{marker}_{axis}" for marker in range(markers) for axis in "xyz")]
    header = f"# Synthetic: simulated by `simlab make-recording --seed {seed}`\n{','.join(names)}"
    np.savetxt(table := io.BytesIO(), rows, "%.6g", ",", header=header, comments="")
    write_new({path: table.getvalue()})
    return {
        "files": {"recording": str(path)},
        "mass": cable_mass(),
        "held": recording["clamped"],
        "truth": truth | {"density": DENSITY},
    }
