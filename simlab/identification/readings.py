"""Does each torque belong to its joint? The log is read in other ways too, and refused if one explains it better.

A fit bends to much of a misread log, so its error alone does not tell. But the true reading fits better still, with
links nearer to the model's and with friction that brakes.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from simlab.errors import BadInput
from simlab.identification.dynamics import EARTH
from simlab.identification.explanation import Explainer, Reading, Vector
from simlab.recordings.joints.columns import DESCRIBE

FAULT_COST, JOINT_COST = 7, 6
"""The log-likelihood that a reading must gain for each kind of fault that it assumes, and for each joint at fault."""
MASS_COST = 2 * (FAULT_COST + JOINT_COST)
"""Of torques that the model's masses make unbelievable. Any one fault that accounts for them is likelier."""
LEAST_GAIN = 1.3
"""A joint's torque is not suspected of a smaller factor."""
SWAP_SIGN = 0.2
"""Torques are swapped only with a joint that has this share of its own unexplained."""
SWAP_REACH = 2
"""Whole joints are swapped only this far along the arm. Those farther apart are too unlike to pass the gates."""
GRAVITY_STEPS = 10
LEAST_TILT, LEAST_STATED_TILT = np.radians([1, 10])
"""From the model's gravity, or from one that the user stated. A gear's ripple or a cable can pass for a small tilt."""
SURE_MISS = 1.2
"""A joint that the rough fit leaves this many times over its gate will miss that gate."""
PLACEHOLDERS = "If the model's masses are placeholders, or leave out a heavy load, give --placeholder-masses"


def given_reading(explainer: Explainer, joints: int, gravity: Vector, fits_gravity: bool, weightless: bool) -> Reading:
    """The log as it is, with what the user left open settled.

    Where both kinds of weightless torque fit, the model's masses are right, and adding their weight keeps them so.
    """
    order, ones = tuple(range(joints)), (1,) * joints
    reading = Reading(order, ones, order, ones, gravity)
    if weightless:
        return min(
            _weightless(explainer, reading),
            key=lambda one: explainer.explain(one).cost + JOINT_COST * (one.lacks == "all"),
        )
    return _with_fitted_gravity(explainer, reading) if fits_gravity else reading


def check_reading(explainer: Explainer, given: Reading, joints: list[str], gate: float, stated: bool) -> list[str]:
    """Raises `BadInput` if the log is misread. If a joint's torque is not its own at all, so that it will miss its
    `gate`, the fit goes ahead for the sake of its report, and this gives the likely cause.

    `stated` says whether the user gave the gravity.
    """
    best = _best(explainer, given, LEAST_STATED_TILT if stated else LEAST_TILT)
    as_given, at_best = explainer.explain(given), explainer.explain(best)
    size_faults = _size_faults(at_best.mass_ratio, np.compress(explainer.overloaded(best), joints).tolist())
    faults = _faults(best, given, joints) + size_faults
    astray = ", ".join(np.compress(as_given.unexplained > gate, joints))
    if astray and given.lacks == "modelled" and not faults:
        # The gates would judge them with the model's weight added, which is easy to explain.
        raise BadInput(f"the motion does not explain the torque of {astray}; check that each is that joint's own")
    if not faults:
        return []
    message = ". ".join(fault[0].upper() + fault[1:] for fault in faults)
    stray = best.sources != given.sources or at_best.unexplained.max() > gate
    if stray and not given.lacks and as_given.unexplained.max() > SURE_MISS * gate:
        return [f"Likely cause of the miss: {message}"] if at_best.unexplained.max() <= gate else []
    doubts_masses = explainer.has_masses and bool(size_faults or best.gains != tuple(np.sign(best.gains)))
    raise BadInput(message[0].lower() + message[1:] + f". {PLACEHOLDERS}" * doubts_masses)


def _best(explainer: Explainer, given: Reading, least_tilt: float) -> Reading:
    """Take the best single step away from the given reading, until none is worth its cost."""

    def cost(reading: Reading) -> float:
        found = explainer.explain(reading)
        counts: list[Any] = [
            *(np.count_nonzero(np.not_equal(*pair)) for pair in zip(reading[:3], given[:3], strict=True)),
            np.count_nonzero(np.less(reading.gains, 0)),
            np.count_nonzero(np.abs(reading.gains) != 1),
            reading.gravity != given.gravity,
            bool(reading.lacks) != bool(given.lacks),
        ]
        assumed = sum(FAULT_COST + JOINT_COST * count for count in counts if count)
        return found.cost + assumed + MASS_COST * (found.mass_ratio != 1)

    reading = given
    while (better := min(_neighbours(explainer, reading, given, least_tilt), key=cost)) != reading:
        reading = better
        while (better := min(_reversals(reading), key=cost)) != reading:  # these are cheap, and come in numbers
            reading = better
    return reading


def _reversals(reading: Reading) -> Iterator[Reading]:
    """The reading itself, then with each torque reversed."""
    yield reading
    for joint, gain in enumerate(reading.gains):
        yield reading._replace(gains=_with(reading.gains, joint, -gain))


def _neighbours(explainer: Explainer, reading: Reading, given: Reading, least_tilt: float) -> Iterator[Reading]:
    """The reading itself first, then those that share its regressor."""
    columns, senses, sources, gains, gravity, _ = reading
    joints, negated = range(len(gains)), reading._replace(gains=tuple(-gain for gain in gains))
    yield from (*_reversals(reading), negated)
    yield from (reading._replace(gains=_with(gains, joint, np.sign(gains[joint]))) for joint in joints)
    for joint, ratio in explainer.joint_ratios(reading):
        if not 1 / LEAST_GAIN < abs(ratio) < LEAST_GAIN:
            yield reading._replace(gains=_with(gains, joint, float(f"{gains[joint] / ratio:.2g}")))
    for one, other in combinations(joints, 2):
        if explainer.explain(reading).unexplained[[one, other]].max() > SWAP_SIGN:
            yield reading._replace(sources=_swapped(sources, one, other))

    yield negated._replace(gravity=tuple(-part for part in gravity))
    yield reading._replace(gravity=given.gravity, lacks=given.lacks)
    yield from _weightless(explainer, reading)
    yield reading._replace(lacks="")
    turned = _with_fitted_gravity(explainer, reading._replace(lacks=""))
    if np.linalg.norm(np.subtract(turned.gravity, given.gravity)) > least_tilt * EARTH:
        yield turned
    for joint in joints:
        yield reading._replace(senses=_with(senses, joint, -senses[joint]))
        yield from (reading._replace(columns=_swapped(columns, joint, one)) for one in joints[joint + 1 :][:SWAP_REACH])


def _weightless(explainer: Explainer, reading: Reading) -> list[Reading]:
    return [reading._replace(lacks=lacks) for lacks in ["all", *["modelled"] * explainer.has_masses]]


def _with_fitted_gravity(explainer: Explainer, reading: Reading) -> Reading:
    """From its own gravity, unless the Earth's along one of the axes is clearly a better start."""
    starts = [reading._replace(gravity=tuple(axis)) for axis in EARTH * np.r_[np.eye(3), -np.eye(3)] + 0.0]
    starts += [reading] * any(reading.gravity)
    best = min(starts, key=lambda one: explainer.explain(one).cost + JOINT_COST * (one != reading))
    for _ in range(GRAVITY_STEPS):
        turned = explainer.turned_gravity(best)
        if explainer.explain(turned).cost > explainer.explain(best).cost - 0.01:
            break
        best = turned
    return best


def _faults(best: Reading, given: Reading, joints: list[str]) -> list[str]:
    """Each with its remedy."""

    def named(marked: Any) -> str:
        return ", ".join(np.compress(marked, joints))

    def moved(order: Sequence[int]) -> str:
        return ", ".join(f"{joints[at]} is logged as {joints[to]}" for at, to in enumerate(order) if at != to)

    faults, gains = [], np.array(best.gains)
    if swaps := moved(best.columns):
        faults.append(f"the log's joints are out of order ({swaps}); correct their names, or give joints {DESCRIBE}")
    if turned := named(np.less(best.senses, 0)):
        faults.append(
            f"the log counts the positions and torques of {turned} the other way than the model; "
            f"give them a factor of -1 in position_unit, velocity_unit and torque_unit {DESCRIBE}"
        )
    if swaps := moved(best.sources):
        faults.append(f"the torques are out of order ({swaps}); list the torque_columns {DESCRIBE}")
    if reversed_ := named(gains < 0):
        faults.append(
            f"the torques of {reversed_} have the opposite sign to their positions; "
            f"multiply torque_unit by {np.sign(gains).astype(int).tolist()} {DESCRIBE}"
        )
    if scaled := named(np.abs(gains) != 1):
        factors = ", ".join(f"{1 / gain:.2g}" for gain in np.abs(gains) if gain != 1)
        faults.append(
            f"the torques of {scaled} are about {factors} times what the rest of the arm calls for; "
            f"check each joint's unit and gear ratio, and give torque_unit as a list {DESCRIBE}"
        )
    if best.gravity != given.gravity:
        fitting, assumed = (",".join(f"{round(part, 2) + 0:g}" for part in one.gravity) for one in (best, given))
        faults.append(
            f"the torques fit a gravity of {fitting} m/s² in the model's axes, not {assumed}; "
            f"if the arm is mounted so, give --gravity {fitting} or --gravity fit. If not, give --gravity {assumed}"
        )
    if best.lacks and not given.lacks:
        faults.append(
            "the torques lack gravity, as they do when a controller compensates for it; "
            "log the whole torques, or give --torques-lack-gravity. A clock that runs too fast or slow looks the same"
        )
    if given.lacks and not best.lacks:
        faults.append("the torques do include gravity; leave out --torques-lack-gravity")
    return faults


def _size_faults(mass_ratio: float, overloaded: list[str]) -> list[str]:
    """A fit takes up a factor on all torques, or on one that is all friction. Only the model can show those."""
    remedy = (
        "check that they are the joints' whole torques in N·m, not motor torques, currents or mN·m; and check the clock"
    )
    if mass_ratio != 1:
        return [f"the logged torques are {mass_ratio:.3g} times those that the model's masses need; {remedy}"]
    if overloaded:
        return [f"by the torques of {', '.join(overloaded)}, friction alone is over the model's torque limit; {remedy}"]
    return []


def _with(values: tuple[Any, ...], index: int, value: float) -> tuple[Any, ...]:
    return (*values[:index], value, *values[index + 1 :])


def _swapped(values: tuple[int, ...], one: int, other: int) -> tuple[int, ...]:
    return _with(_with(values, one, values[other]), other, values[one])
