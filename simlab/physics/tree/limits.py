"""How much the engine takes, and the reasons for which a world stops when it needs more."""

from simlab.physics.engine import NUMERICAL

MAX_JOINTS = 512
MAX_PAIRS = 100_000
"""Pairs of geoms that may touch."""
MOST_LOOSE_BODIES = 12
"""Free bodies that may touch each other. A pile of more is slower than in MuJoCo, so "auto" leaves it to that."""

MAX_CONTACTS = 256
"""In one world, at one time."""
MAX_SOLVES = 100
"""Newton steps for one set of constraint forces."""

# Like a numerical failure, these leave a state and signals of NaN.
PILE_UP, UNSETTLED = NUMERICAL + 1, NUMERICAL + 2
