"""Recorded hand motion, of any kind, as timed landmarks."""

from pathlib import Path

from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.hand.hug import MOTION, read_hug
from simlab.recordings.hand.landmarks import Landmarks, tidy
from simlab.recordings.hand.tabular import read_landmark_arrays, read_landmark_table
from simlab.recordings.reading import naming
from simlab.recordings.tables.arrays import holds_arrays


def read_hand(path: PathLike, fps: float | None = None) -> Landmarks:
    """A HUG folder, a table of markers, or a table or arrays of 21 landmarks. `fps` is for a file with no clock."""
    file = Path(path)
    if file.is_dir() and not (file := file / MOTION).exists():
        raise BadInput(f"{path} is a folder with no {MOTION}; give a HUG folder, or the recording's own file")
    with naming(file):
        if file.suffix.lower() == ".pkl":
            return tidy(read_hug(file, fps))
        return tidy((read_landmark_arrays if holds_arrays(file) else read_landmark_table)(file, fps))
