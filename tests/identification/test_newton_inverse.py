import mujoco
import numpy as np
import pytest

from simlab.identification import mujoco_inverse
from simlab.identification.dynamics import Dynamics, link_bodies, set_dynamics
from simlab.physics.robots.loading import built_in_robot, load_robot

newton_inverse = pytest.importorskip("simlab.identification.newton_inverse", exc_type=ModuleNotFoundError)

HEAVY = '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>'
ODD = f"""<mujoco><option gravity="1 2 -9"/><worldbody>
<body pos="0 0 1" quat="1 2 3 4">{HEAVY}
  <joint name="a" type="slide" axis="1 1 0" ref="0.2" stiffness="5"/>
  <joint name="b" pos="0.1 0.2 0" ref="30" armature="1" damping="2" range="-1 1"/>
  <body pos="0.2 0 0" quat="1 0 1 0">{HEAVY}
    <body pos="0 0.3 0">{HEAVY}<joint name="c" pos="0 0.1 0.1" axis="0 1 0" frictionloss="1"/></body>
  </body>
  <body pos="0 0.3 0">{HEAVY}<joint name="d" type="slide"/></body>
</body>
<body pos="1 0 0">{HEAVY}<joint name="e" axis="1 0 0"/></body>
</worldbody><tendon><fixed damping="1"><joint joint="c" coef="1"/></fixed></tendon></mujoco>""".encode()


@pytest.mark.parametrize(("xml", "samples"), [(built_in_robot("panda"), 150), (ODD, 1025)], ids=["panda", "odd"])
def test_each_engine_gives_the_torques_of_mujocos_inverse_dynamics(xml, samples, capfd):
    robot, random = load_robot(xml), np.random.default_rng(0)
    joints, links = [joint.name for joint in robot.joints], len(link_bodies(robot.compile()))
    variants = [
        Dynamics(
            random.uniform(0.5, 3, links),
            random.normal(0, 0.1, (links, 3)),
            np.c_[random.uniform(0.02, 0.03, (links, 3)), random.normal(0, 0.001, (links, 3))],
            *np.zeros((4, len(joints))),
        )
        for _ in range(3)
    ]
    q, v, a = random.normal(size=(3, samples, len(joints)))

    torques = newton_inverse.rigid_body_torques(robot, variants, q, v, a)

    expected = np.empty((3, *q.shape))
    for variant, rows in zip(variants, expected, strict=True):
        set_dynamics(robot, joints, variant, np.eye(len(joints)))
        model = robot.compile()
        data = mujoco.MjData(model)
        for data.qpos, data.qvel, data.qacc, row in zip(q, v, a, rows, strict=True):
            mujoco.mj_inverse(model, data)
            mujoco.mj_rne(model, data, 1, row)
    np.testing.assert_allclose(torques, expected, atol=3e-4)
    columns = mujoco_inverse.link_columns(model, model.opt.gravity, q, v, a)
    np.testing.assert_allclose([columns @ one.linear()[: 10 * links] for one in variants], expected, atol=1e-11)
    assert capfd.readouterr().out == ""
