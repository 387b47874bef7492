"""MuJoCo's integrators. Each starts where `forward` has left off."""

import warp as wp

from simlab.physics.simd.lanes import F, Lane, inline, outline, plus
from simlab.physics.simd.rotations import composed, put_quat, put_vec, quat_at, rotation_rate, small_turn, vec_at
from simlab.physics.tree.kernel.data import Data, Stages
from simlab.physics.tree.kernel.delays import remember_controls
from simlab.physics.tree.kernel.forward import accelerate, forward
from simlab.physics.tree.kernel.implicit import accelerate_implicitly
from simlab.physics.tree.kernel.model import FREE, RK4, Model

SIXTH = F(1 / 6)


@inline
def _displace(m: Model, d: Data, start: wp.array[Lane], rates: wp.array[Lane], time: F) -> None:
    """Set the positions to where these rates lead from `start`."""
    for i in range(1, m.links.shape[0]):
        link = m.links[i]
        k, position = link.dof, link.position
        if link.dofs == 1:
            d.qpos[position] = plus(start[position], rates[k], time)
            continue
        if link.kind == FREE:
            put_vec(d.qpos, position, plus(vec_at(start, position), vec_at(rates, k), time))
        turn, spin = position + link.dofs - 3, vec_at(rates, k + link.dofs - 3)
        put_quat(d.qpos, turn, composed(quat_at(start, turn), small_turn(spin * time)))


@inline
def _accelerate(m: Model, d: Data) -> None:
    """And keep the accelerations as the next guess."""
    accelerate(m, d)
    for k in range(d.dofs.shape[0]):
        d.guess[k] = d.dofs[k].acceleration


@inline
def _step_euler(m: Model, d: Data) -> None:
    if m.implicit != 0:
        accelerate_implicitly(m, d)
    else:
        _accelerate(m, d)
    for k in range(d.dofs.shape[0]):
        d.qvel[k] = plus(d.qvel[k], d.dofs[k].acceleration, m.timestep)
    _displace(m, d, d.qpos, d.qvel, m.timestep)


@inline
def _find_rates(m: Model, d: Data, time: F) -> None:
    """The rates of the positions. A ball's is that of its rotation vector, which the last rates gave over `time`."""
    for i in range(1, m.links.shape[0]):
        link = m.links[i]
        k = link.dof + link.dofs - 3
        if link.dofs == 1:
            d.rates[link.dof] = d.qvel[link.dof]
            continue
        if link.kind == FREE:
            put_vec(d.rates, link.dof, vec_at(d.qvel, link.dof))
        put_vec(d.rates, k, rotation_rate(vec_at(d.rates, k) * time, vec_at(d.qvel, k)))


@inline
def _step_rk4(m: Model, d: Data) -> None:
    start_time = d.time[0]
    _accelerate(m, d)
    for n in range(d.qpos.shape[0]):
        d.start_qpos[n] = d.qpos[n]
    for k in range(d.dofs.shape[0]):
        d.rates[k] = d.qvel[k]
        d.stages[k] = Stages(d.qvel[k], d.qvel[k] * SIXTH, d.guess[k] * SIXTH)
    for stage in range(3):
        time, share = m.timestep * wp.where(stage == 2, F(1.0), F(0.5)), wp.where(stage == 2, SIXTH, SIXTH + SIXTH)
        d.time[0] = start_time + time
        _displace(m, d, d.start_qpos, d.rates, time)
        for k in range(d.dofs.shape[0]):
            d.qvel[k] = plus(d.stages[k].start_velocity, d.guess[k], time)
        forward(m, d)
        _accelerate(m, d)
        _find_rates(m, d, time)
        for k in range(d.dofs.shape[0]):
            d.stages[k].mean_rate = plus(d.stages[k].mean_rate, d.rates[k], share)
            d.stages[k].mean_acceleration = plus(d.stages[k].mean_acceleration, d.guess[k], share)
    for k in range(d.dofs.shape[0]):
        d.rates[k] = d.stages[k].mean_rate
        d.qvel[k] = plus(d.stages[k].start_velocity, d.stages[k].mean_acceleration, m.timestep)
    _displace(m, d, d.start_qpos, d.rates, m.timestep)
    d.time[0] = start_time


@outline
def integrate(m: Model, d: Data) -> None:
    if m.integrator == RK4:
        _step_rk4(m, d)
    else:
        _step_euler(m, d)
    if d.history.shape[0] > 0:
        remember_controls(m, d)
    d.time[0] = d.time[0] + m.timestep
