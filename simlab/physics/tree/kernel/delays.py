"""Delayed controls, from MuJoCo's history buffers: a spare number, a cursor, the samples' times, and their values.

Each world has its own time and cursor, so this goes through the worlds one by one.
"""

import warp as wp

from simlab.physics.simd.algebra import TINY
from simlab.physics.simd.lanes import F, Lane, element, inline, outline, set_element, width
from simlab.physics.tree.kernel.data import Data
from simlab.physics.tree.kernel.model import Control, Model


@inline
def _slot(d: Data, control: Control, lane: int, age: int) -> int:
    """Where a sample's time is, counting from 0 for the oldest. Its value is `samples` further on."""
    cursor = element(d.history[control.history + 1], lane)
    newest = wp.where(cursor >= F(0.0) and cursor < F(control.samples), int(cursor), 0)
    return control.history + 2 + (newest + 1 + age) % control.samples


@inline
def _count_before(d: Data, control: Control, lane: int, time: F) -> int:
    count = control.samples
    while count > 0 and element(d.history[_slot(d, control, lane, count - 1)], lane) >= time:
        count -= 1
    return count


@outline
def delayed(d: Data, control: Control) -> Lane:
    result = Lane()
    for lane in range(width()):
        time = element(d.time[0], lane) - control.delay
        before = _count_before(d, control, lane, time)
        early = _slot(d, control, lane, wp.max(before - 1, 0))
        late = _slot(d, control, lane, wp.min(before, control.samples - 1))
        start, end = element(d.history[early], lane), element(d.history[late], lane)
        value, next_value = (
            element(d.history[early + control.samples], lane),
            element(d.history[late + control.samples], lane),
        )
        if early == late or end - time < F(TINY):
            value = next_value
        elif control.interpolated != 0:
            value += (time - start) / (end - start) * (next_value - value)
        set_element(result, lane, value)
    return result


@inline
def _put_sample(d: Data, control: Control, lane: int, slot: int, time: F, value: F) -> None:
    set_element(d.history[slot], lane, time)
    set_element(d.history[slot + control.samples], lane, value)


@inline
def _insert(d: Data, control: Control, lane: int, time: F, value: F) -> None:
    """In place of a sample of the same time, or else of the oldest."""
    before = _count_before(d, control, lane, time)
    slot = _slot(d, control, lane, before)
    if before == control.samples:
        set_element(d.history[control.history + 1], lane, F(slot - control.history - 2))
    elif element(d.history[slot], lane) - time < F(TINY):
        set_element(d.history[slot + control.samples], lane, value)
        return
    else:
        slot = _slot(d, control, lane, 0)
        for age in range(1, before):
            later = _slot(d, control, lane, age)
            moved = element(d.history[later + control.samples], lane)
            _put_sample(d, control, lane, slot, element(d.history[later], lane), moved)
            slot = later
    _put_sample(d, control, lane, slot, time, value)


@outline
def remember_controls(m: Model, d: Data) -> None:
    for u in range(m.controls.shape[0]):
        if m.controls[u].samples > 0:
            for lane in range(width()):
                _insert(d, m.controls[u], lane, element(d.time[0], lane), element(d.controls[u], lane))
