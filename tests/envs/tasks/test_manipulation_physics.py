"""The cable, the grippers and the fixtures behave as their numbers say."""

import gymnasium as gym
import numpy as np
import pytest
from mujoco.batch import Batch

from simlab.envs.noise import TabledGaussian
from simlab.physics import scene

STEADY = {"stiffness_spread": 1, "density_spread": 0, "curvature_spread": 0, "position_noise": 0}
UNBREAKABLE = {"tension_limit": 60, "horizon": 60, "dwell": 60}


def make(name, size=1, **config):
    envs = gym.make_vec(name, size, threads=1, autoreset_mode="Disabled", **config).unwrapped
    envs.reset(seed=0)
    return envs


def every_step(envs, policy, actions, signal="points"):
    """(worlds, physics steps, width) of a signal, under a policy of the observation's parts and the action's number."""
    engine, recorded = envs.batch.store.engine, []
    advance = engine.advance

    def recording(rows, controls, steps, signals=()):
        motion = advance(rows, controls, steps, [*signals, signal])
        latest = motion.signals[signal]
        recorded.append(np.repeat(recorded[-1][:, -1:], steps, axis=1) if recorded else np.zeros_like(latest))
        recorded[-1][rows] = latest
        return motion

    engine.advance = recording
    for number in range(actions):
        info = envs.step(policy(envs.split(envs.batch.observation), number))[-1]
    assert set(info["reason"]) <= {"running", "lifted"}
    return np.concatenate(recorded, axis=1)


def hold(envs, action, actions):
    for _ in range(actions):
        envs.step(np.tile(action, (envs.num_envs, 1)))
    return envs.batch.worlds["points"]


@pytest.mark.parametrize("links", [12, 24])
def test_a_stiff_cable_droops_as_a_cantilever(links):
    envs = make("CableThread-v0", stiffness=0.02, links=links, **STEADY)
    points = hold(envs, [0, 0, 0], 20)[0]
    droop = points[envs.task.cable.grip, 2] - points[-1, 2]
    assert droop == pytest.approx(0.03 * 9.81 * 0.25**4 / (8 * 0.02), rel=0.05)


def test_natural_curvature_bends_both_sides_of_the_gripper_along_one_arc():
    envs = make("CableThread-v0", stiffness=0.05, density=0.003, curvature=(0, 1), **STEADY)
    points = hold(envs, [0, 0, 0], 20)[0]
    assert points[[0, -1], 1] == pytest.approx([1 - np.cos(0.35), 1 - np.cos(0.25)], rel=0.02)


def test_drag_holds_a_swing_back():
    def swing(drag):
        envs = make("CableWhip-v0", drag=drag, **STEADY, **UNBREAKABLE)
        hold(envs, [0, 1, 0], 25)
        return np.ptp([hold(envs, [0, 1, 0], 1)[0, -1, 1] for _ in range(25)])

    assert swing(0.3) < 0.1 * swing(0)


def test_the_gripper_feels_the_cables_weight():
    envs = make("CableWhip-v0", **STEADY)
    hold(envs, [0, 0, 0], 3)
    assert envs.batch.worlds["tension"][0] == pytest.approx(0.03 * 0.6 * 9.81, rel=1e-6)


def test_an_action_takes_effect_one_action_late():
    envs = make("CableWhip-v0", **STEADY)
    assert [hold(envs, [1, 0, 0], 1)[0, 0, 0] > 1e-9 for _ in range(2)] == [False, True]


def test_a_gripper_keeps_to_its_box_its_speed_and_its_acceleration():
    envs, rng = make("CableWhip-v0", 16, **UNBREAKABLE), np.random.default_rng(0)
    pushes = np.repeat(rng.choice([-9, -1, 0.3, 1, 9], (12, 16, 3)), 5, axis=0)
    held, c = every_step(envs, lambda seen, number: pushes[number], len(pushes))[..., :3], envs.config
    assert 0.14 < np.abs(held).max() < 0.15
    assert 0.7 * c.speed_limit < np.abs(np.diff(held, axis=1)).max() / c.timestep <= c.speed_limit
    assert np.abs(np.diff(held, 2, axis=1)).max() / c.timestep**2 == pytest.approx(c.acceleration_limit, rel=0.1)


def test_a_drive_stalls_at_its_force_limit_and_too_much_tension_ends_the_episode():
    stalled = make("CableShape-v0", force_limit=3, **UNBREAKABLE)
    hold(stalled, [1, 0, -1, 0], 15)
    assert stalled.batch.worlds["tension"][0] == pytest.approx(3, rel=0.05)
    torn = make("CableShape-v0", tension_limit=2.5, force_limit=3)
    hold(torn, [1, 0, -1, 0], 15)
    assert torn.batch.reasons[torn.batch.reason[0]] == "tension"


def test_the_panda_follows_its_command_within_its_joints_limits():
    envs = make("PandaCableThread-v0", 4, speed_limit=0.89, timestep=0.001, acceleration_limit=20, **UNBREAKABLE)
    pushes = np.repeat(np.random.default_rng(0).choice([-1.0, 1.0], (8, 4, 3)), 5, axis=0)
    speeds = np.abs(every_step(envs, lambda seen, number: pushes[number], 40, "qvel")[..., :7]).max(axis=(0, 1))
    assert 0.8 < (speeds / ([2.175] * 4 + [2.61] * 3)).max() < 1
    assert envs.task.model.jnt_actfrclimited[:7].all()

    slow = make("PandaCableThread-v0", **UNBREAKABLE)
    before, after = (hold(slow, [0, 0.4, 0], 10)[0, slow.task.cable.grip].copy() for _ in range(2))
    assert after - before == pytest.approx([0, 0.4 * 0.25 * 0.5, 0], abs=0.002)


def test_episodes_draw_the_labs_uncertainty():
    envs = make("CableThread-v0", 400, links=12)
    model = envs.batch.worlds.get_model()
    spans = {"stiffness": (0.001, 0.004), "density": (0.021, 0.039), "friction": (0.3, 0.8), "curvature": (-1, 1)}
    for name, span in spans.items():
        assert (model[name].min(), model[name].max()) == pytest.approx(span, rel=0.03)
    noise = envs.split(envs.batch.observation)["points"] - envs.batch.worlds["points"]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.001), abs=4e-5)


def test_tabled_noise_is_unrelated_between_steps_and_worlds():
    noise, keys = TabledGaussian(3, 1.0), np.arange(4000.0)
    now, later = noise(keys, np.zeros(4000, int)), noise(keys, np.full(4000, 10))
    assert np.corrcoef(np.hstack([now, later, np.roll(now, 1, axis=0)]).T) == pytest.approx(np.eye(9), abs=0.08)


@pytest.mark.parametrize("name", ["CableThread-v0", "CableRoute-v0", "CableShape-v0", "CableWhip-v0"])
def test_both_engines_move_the_cable_alike(name):
    ours, theirs = (make(name, 2, engine=engine) for engine in ("warp", "mujoco"))
    action = np.full(ours.task.action_size, 0.5)
    assert hold(ours, action, 3) == pytest.approx(hold(theirs, action, 3), abs=1e-4)


def rods_of(envs):
    """(worlds, rods, 7): the ends and the radius of each rod of the fixtures, as MuJoCo places them."""
    model, worlds = envs.task.model, np.arange(envs.num_envs)
    batch, rods = Batch(model, envs.num_envs, 1), model.body_mocapid[model.geom_bodyid] >= 0
    centres, frames = batch.bind("geom_xpos"), batch.bind("geom_xmat")
    envs.task.write_model(batch, worlds, envs.batch.worlds.get_model())
    batch.forward(worlds)
    centres, halves = centres[:, rods], frames.reshape(len(worlds), -1, 9)[:, rods, 2::3] * model.geom_size[rods, 1:2]
    return scene.capsules(centres - halves, centres + halves, model.geom_size[rods, 0])


def gaps_to(rods, points):
    """(worlds, steps, links, rods): between the axes of the links and of the rods."""
    start, along = points[:, :, :-1, None], np.diff(points, axis=2)[:, :, :, None]
    base, axis = rods[:, None, None, :, :3], (rods[..., 3:6] - rods[..., :3])[:, None, None]
    share = np.full((*np.broadcast_shapes(start.shape, base.shape)[:-1], 1), 0.5)

    def nearest(point, origin, direction):
        return np.clip(np.vecdot(point - origin, direction) / np.vecdot(direction, direction), 0, 1)[..., None]

    for _ in range(4):
        on_rod = base + nearest(start + share * along, base, axis) * axis
        share = nearest(on_rod, start, along)
    return np.linalg.norm(start + share * along - on_rod, axis=-1)


def assert_nothing_passes_through(envs, policy, actions):
    """To cross a rod's axis between two steps, a link must move as far as its distances from it before and after."""
    points = every_step(envs, policy, actions)
    points, rods, radius = points.reshape(*points.shape[:2], -1, 3), rods_of(envs), envs.config.radius
    moves = np.linalg.norm(np.diff(points, axis=1), axis=-1)
    gaps, touching = gaps_to(rods, points), rods[:, None, None, :, 6] + radius
    assert (gaps[:, 1:] + gaps[:, :-1] > np.maximum(moves[..., 1:], moves[..., :-1])[..., None]).all()
    depths = (touching - gaps).max(axis=(1, 2, 3))
    assert np.median(depths) > 0  # the fixtures were hit
    assert depths.max() < touching.min() / 3
    assert points[..., 2].min() > 0


@pytest.mark.parametrize("speed", [0.25, 0.44])
def test_no_cable_passes_through_the_eyelets_rim(speed):
    envs = make("CableThread-v0", 8, speed_limit=speed, acceleration_limit=10, **UNBREAKABLE)
    wrench = np.random.default_rng(0).choice([-1.0, 1.0], (8, 3))

    def policy(seen, number):
        """Ram the rim with the tip, or enter the hole, and then tear the cable sideways at full speed."""
        aim = seen["eyelet"] + np.linspace(0, 0.02, 8)[:, None] * [0, 1, 0] - seen["points"][:, -1]
        if number < 18:
            return (aim - [0.03, 0, -0.01]) * 4 / speed
        return np.tile([1, 0, -0.3], (8, 1)) if number < 18 + 7 / speed**0.5 / 2 else wrench * [0, 1, 1] + [0.2, 0, 0]

    assert_nothing_passes_through(envs, policy, 34)


@pytest.mark.parametrize("speed", [0.25, 0.51])
def test_no_cable_passes_through_a_peg(speed):
    envs = make("CableRoute-v0", 8, speed_limit=speed, acceleration_limit=10, gripper_mass=0.7 / speed, **UNBREAKABLE)
    side = np.array([-1, 1] * 4)

    def policy(seen, number):
        """Run past the pegs, and then drag the cable across them at full speed until the drive stalls."""
        x, y = seen["gripper"].T
        past = (x > 0.39) | (number > 7 / speed)
        return np.column_stack([np.where(past, -0.3, 1), np.where(past, -side, (0.07 * side - y) * 4 / speed)])

    assert_nothing_passes_through(envs, policy, round(11 / speed))
    assert envs.batch.worlds["peak_tension"].max() > 0.9 * envs.config.force_limit


def test_no_cable_passes_through_the_table():
    envs, rng = make("CableShape-v0", 16, **UNBREAKABLE), np.random.default_rng(0)
    pushes = np.repeat(rng.choice([-1.0, 1.0], (8, 16, 4)), 5, axis=0)
    assert every_step(envs, lambda seen, number: pushes[number], 40)[..., 2::3].min() > 0
