"""Small programs with a live session on either engine, and a real MCP client for each. All models are synthetic."""

import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path

import mujoco
import pytest

import simlab
from benchmarks.live import connect

RADIUS, DT = 0.1, 0.001


class MujocoBall:
    """A ball above the ground. `height`, `masses` and `replace` are Python for a cell."""

    body, shape, ground = 1, 1, 0
    height, masses, position, control = "data.qpos[2]", "model.body_mass", "qpos", "qfrc_applied"
    gravity = {"field": "opt.gravity", "indices": [2], "values": [-1]}
    replace = "import copy; session.model = copy.copy(model)"

    def build(self, height=1.0, mass=2.0, beads=()):
        fixed = "".join(f'<geom size="{RADIUS}" pos="{x} {y} {z}"/>' for x, y, z in beads)
        model = mujoco.MjModel.from_xml_string(f"""
            <mujoco><option timestep="{DT}"/><worldbody>
              <geom type="plane" size="0 0 1"/>{fixed}
              <body pos="0 0 {height}"><freejoint/><geom name="ball" size="{RADIUS}" mass="{mass}"/></body>
            </worldbody></mujoco>""")
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        return {"model": model, "data": data}


class NewtonBall:
    body, shape, ground = 0, 1, 0
    height, masses, position, control = "state.body_q.numpy()[0, 2]", "model.body_mass.numpy()", "body_q", "joint_f"
    replace = "session.solver = type(solver)(model)"

    def build(self, height=1.0, mass=2.0, beads=()):
        import newton
        import warp as wp

        builder = newton.ModelBuilder()
        builder.add_ground_plane()
        body = builder.add_body(xform=wp.transform((0, 0, height), wp.quat_identity()))
        material = builder.ShapeConfig(density=mass / (4 / 3 * wp.pi * RADIUS**3))
        builder.add_shape_sphere(body, radius=RADIUS, cfg=material, label="ball")
        for place in beads:
            builder.add_shape_sphere(-1, xform=wp.transform(place, wp.quat_identity()), radius=RADIUS)
        model = builder.finalize("cpu")
        self.gravity = {"field": "gravity", "values": [[0, 0, -1]] * len(model.gravity)}
        return {"model": model, "state": model.state(), "solver": newton.solvers.SolverSemiImplicit(model), "dt": DT}


class Attached:
    """A client of a live session, which a test calls without `await`."""

    def __init__(self, portal, client, file):
        self.portal, self.client, self.file = portal, client, file

    def start(self, tool, **arguments):
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def reply(self, tool, **arguments):
        return self.start(tool, **arguments).result(120)

    def call(self, tool, **arguments):
        reply = self.reply(tool, **arguments)
        assert not reply.is_error, reply.content[0].text
        return reply.structured_content

    def refusal(self, tool, **arguments):
        reply = self.reply(tool, **arguments)
        assert reply.is_error, reply
        return reply.content[0].text

    def value(self, code, **options):
        return self.call("execute", code=code, **options)["result"]

    def do(self, operation, **arguments):
        return self.value(f"session.dispatch({operation!r}, {arguments!r})")

    def refused(self, operation, **arguments):
        return self.refusal("execute", code=f"session.dispatch({operation!r}, {arguments!r})")


@pytest.fixture(params=["mujoco", "newton"])
def ball(request):
    return {"mujoco": MujocoBall, "newton": NewtonBall}[request.param]()


@pytest.fixture
def attach_to(host):
    @contextmanager
    def attach(file):
        with host.portal.wrap_async_context_manager(connect(file)) as client:
            yield Attached(host.portal, client, file)

    return attach


@pytest.fixture
def launch(ball, attach_to):
    """Runs the ball's program on a thread of its own, and attaches to it."""

    def launch(scene=None, **options):
        file, made = Path("sim.json").absolute(), Future()

        def program():
            try:
                session = simlab.LiveSession(**ball.build(**scene or {}), connection_file=file, **options)
            except BaseException as error:
                return made.set_exception(error)
            made.set_result(session)
            return session.run()

        thread = threading.Thread(target=program, daemon=True)
        thread.start()
        session = made.result(120)
        stack.callback(thread.join, 30)
        stack.callback(session.close)
        attached = stack.enter_context(attach_to(file))
        attached.session = session
        return attached

    with ExitStack() as stack:
        yield launch


@pytest.fixture
def live(launch, ball):
    return launch(allow_execute=True, rebuild=lambda session, **scene: ball.build(**scene))
