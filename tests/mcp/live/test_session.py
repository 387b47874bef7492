"""A live session as its own program sees it: arguments, callbacks, threads and failures."""

import logging
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import mujoco
import numpy as np
import pytest

import simlab
from simlab import BadInput
from simlab.cells import CellFailed
from simlab.live import simulation

ARM = """<mujoco><statistic extent="7"/><worldbody><body mocap="true"/>
  <body><joint name="a" range="-1 1"/><geom size="0.1"/><body><joint type="ball"/><geom size="0.1"/></body></body>
</worldbody><actuator><position joint="a"/></actuator></mujoco>"""


@pytest.fixture
def session(ball):
    with simlab.LiveSession(**ball.build(), allow_execute=True) as session:
        yield session


def everything(session):
    def read(root, field):
        return session.dispatch("query", {"root": root, "field": field})

    return [read(root, field) for root, fields in session.dispatch("describe")["editable"].items() for field in fields]


def test_a_bad_argument_names_its_cause_and_changes_nothing(session, ball):
    def mass(**patch):
        return {"patches": [ball.gravity, {"field": "body_mass", "indices": [ball.body], "values": [3]} | patch]}

    before = everything(session)
    for operation, arguments, cause in [
        ("stpe", {}, "did you mean 'step'"),
        ("step", [1], "must be a dict"),
        ("step", {"count": 0}, "count must be >= 1 and <= 10000"),
        ("step", {"count": True}, "count"),
        ("step", {"dt": 2}, "dt must be"),
        ("step", {"cuont": 2}, "did you mean 'count'"),
        ("step", {"expected_revision": 5}, "is at 0"),
        ("execute", {"code": "1 +", "reset_namespace": True}, "SyntaxError"),
        ("restore", {"name": "none"}, "unknown checkpoint"),
        ("query", {"field": "nope"}, "unknown state field"),
        ("query", {"root": "model", "field": "body_mass", "shape": 0}, "cannot be filtered by shape"),
        ("query", {"root": "model", "field": "body_mass", "body": 10**30}, "there is no body"),
        ("observe", {"eye": [0, 0, 1], "pose": [0, 0, 0, 0, 0, 0, 1]}, "not both"),
        ("record", {"action": "start", "world_id": 4}, "world_id"),
        ("record", {"action": "stop"}, "nothing has been recorded"),
        ("edit", {"patches": []}, "at least 1"),
        ("edit", mass(field="body_masses"), "did you mean 'body_mass'"),
        ("edit", mass(indices=[-1]), "no row -1"),
        ("edit", mass(indices=[ball.body] * 2, values=[1, 2]), "given twice"),
        ("edit", mass(values=3), r"shape \(1,\)"),
        ("edit", mass(values=["3"]), "must be numbers"),
        ("edit", mass(values=[np.nan]), "finite"),
        ("edit", mass(values=[-1]), "at least 0"),
        ("edit", mass(values=[0]), "must be positive"),
    ]:
        with pytest.raises(BadInput, match=cause):
            session.dispatch(operation, arguments)
    assert everything(session) == before and not Path("runs").exists()


@pytest.mark.parametrize("ball", ["newton"], indirect=True)
def test_newtons_own_rules(session):
    for patch, cause in [
        ({"field": "shape_material_restitution", "indices": [0], "values": [1.5]}, "at most 1"),
        ({"field": "shape_material_ke", "indices": [0], "values": [1e39]}, "finite as float32"),
        ({"field": "joint_limit_lower", "indices": [0], "values": [1e30]}, "above its upper end"),
        ({"root": "control", "field": "joint_target_q", "indices": [3], "values": [0.5]}, "unit quaternion"),
    ]:
        with pytest.raises(BadInput, match=cause):
            session.dispatch("edit", {"patches": [patch]})
    ends = [{"field": f"joint_limit_{end}", "indices": [0], "values": [2e30]} for end in ("lower", "upper")]
    assert session.dispatch("edit", {"patches": ends})["flags"] == ["JOINT_DOF_FORCE_PROPERTIES"]
    array = session.model.body_mass
    with pytest.raises(CellFailed, match="Rolled back"):
        session.dispatch("execute", {"code": "model.body_mass = wp.ones(1); 1 / 0"})
    assert session.model.body_mass is array


def test_mujocos_own_rules_and_filters():
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    data.qpos[0] = 0.5
    with simlab.LiveSession(model, data, allow_execute=True) as session:
        for patch, cause in [
            ({"field": "jnt_range", "indices": [0], "values": [[1, -1]]}, "above its upper end"),
            ({"root": "control", "field": "mocap_quat", "values": [[1, 1, 0, 0]]}, "unit quaternion"),
            ({"field": "body_mass", "indices": [0], "values": [1]}, "positive both before and after"),
        ]:
            with pytest.raises(BadInput, match=cause):
                session.dispatch("edit", {"patches": [patch]})
        reply = session.dispatch("edit", {"patches": [{"field": "actuator_forcerange", "values": [[-1, 1]]}]})
        assert "no effect" in reply["notes"][0] and (data.qpos[0], model.stat.extent) == (0.5, 7)
        page = session.dispatch("query", {"field": "qpos", "joint": 1, "limit": 3})
        assert (page["indices"], page["values"], page["next_offset"]) == ([1, 2, 3], [1, 0, 0], 3)
        assert session.dispatch("query", {"field": "qvel", "body": 2})["indices"] == [0]
        with pytest.raises(CellFailed, match="Rolled back"):
            session.dispatch("execute", {"code": "model.opt.timestep = 1; model.opt.wind = 1, 2, 3; 1 / 0"})
        assert session.dispatch("step", {"dt": 0.01})["time"] == 0.01
        assert model.opt.timestep == 0.002 and not model.opt.wind.any()


def test_every_listed_field_can_be_read(session):
    session.dispatch("step")
    for root in ("model", "state", "control", "solver", "collision"):
        fields = session.dispatch("query", {"root": root})["fields"]
        assert fields
        for field in fields:
            page = session.dispatch("query", {"root": root, "field": field, "limit": 2})
            assert len(page["values"]) == len(page["indices"]) == min(2, page["matched"])


def test_a_failed_step_invalidates_until_a_reset_and_inside_a_cell_is_rolled_back(session, ball):
    poison = f"{ball.height} = np.nan"
    for _ in range(2):
        with pytest.raises(CellFailed, match=r"(?s)Diverged.*session is valid"):
            session.dispatch("execute", {"code": f"{poison}; session.dispatch('step')"})
        session.dispatch("execute", {"code": poison})
        assert None in np.ravel(session.dispatch("query", {"field": ball.position})["values"])
        with pytest.raises(simulation.Diverged):
            session.dispatch("step")
        with pytest.raises(BadInput, match="a step failed"):
            session.dispatch("play")
        assert session.dispatch("reset")["valid"] and session.dispatch("step")["frame"] == 1


def test_a_model_too_large_to_save_runs_cells_but_cannot_undo_them(session, monkeypatch):
    monkeypatch.setattr(simulation, "MAX_SNAPSHOT_BYTES", 10)
    assert session.dispatch("execute", {"code": "1"})["result"] == 1
    with pytest.raises(CellFailed, match="over the limit"):
        session.dispatch("execute", {"code": "1 / 0"})
    assert not session.valid


def test_callbacks_checkpoints_and_rebuild(ball):
    calls = []
    callbacks = {
        "step": lambda session, dt: calls.append(dt),
        "reset": lambda session: calls.append("reset"),
        "rebuild": lambda session, **scene: ball.build(**scene),
    }
    with simlab.LiveSession(**ball.build(), **callbacks, allow_execute=True) as session:
        session.dispatch("step", {"count": 2})
        for name in "abcdefgha":
            session.dispatch("checkpoint", {"name": name})
        with pytest.raises(BadInput, match="all 8"):
            session.dispatch("checkpoint", {"name": "i"})
        session.dispatch("restore", {"name": "a"})
        assert calls == [0.001, 0.001, "reset"]
        with pytest.raises(TypeError, match="colour"):
            session.dispatch("rebuild", {"arguments": {"colour": 1}})
        revision = session.revision
        code = f"x = 1; session.dispatch('rebuild', {{'arguments': {{'height': 2}}}}); x + {ball.height}"
        assert session.dispatch("execute", {"code": code})["result"] == 3
        about = session.dispatch("describe")
        assert (about["variables"], about["checkpoints"], about["frame"]) == ([], [], 0) and session.revision > revision


def test_only_its_own_thread_may_use_a_session_and_only_until_it_closes(ball):
    with simlab.LiveSession(**ball.build()) as session, ThreadPoolExecutor(1) as other:
        assert isinstance(other.submit(session.dispatch, "describe").exception(), RuntimeError)
        with pytest.raises(BadInput, match="allow_execute=True"):
            session.dispatch("execute", {"code": "1", "recovery": "inspect"})
    with pytest.raises(BadInput, match="closed"):
        session.dispatch("describe")


def test_bad_parts_are_refused_and_leave_no_trace(ball):
    parts, threads, handlers = ball.build(), threading.active_count(), logging.getLogger().handlers[:]
    Path("taken.json").write_text("mine")
    for change, cause in [
        ({"model": "arm.xml"}, "not a str"),
        ({"data": None, "state": None}, "second argument"),
        ({"sovler": 1}, "unknown keyword"),
        ({"dt": 0}, "dt must be"),
        ({"step": 3}, "must be a function"),
        ({"allow_execute": "no"}, "True or False"),
        ({"connection_file": "taken.json"}, "already exists"),
    ]:
        with pytest.raises(BadInput, match=cause):
            simlab.LiveSession(**parts | {"connection_file": "sim.json"} | change)
    simlab.LiveSession(**parts, connection_file="sim.json").close()
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("taken.json", "mine")]
    assert threading.active_count() <= threads and logging.getLogger().handlers == handlers


def test_it_steps_while_playing_and_a_cell_may_close_it(live):
    live.do("play")
    while live.call("describe")["frame"] < 3:
        time.sleep(0.01)
    frame = live.do("pause")["frame"]
    assert live.call("describe")["frame"] == frame
    assert live.value("session.close(); 'bye'") == "bye" and not live.file.exists()


@pytest.mark.parametrize("ball", ["mujoco"], indirect=True)
def test_the_queue_is_bounded_a_pump_serves_sixteen_and_closing_fails_the_rest(ball, attach_to):
    file = Path("sim.json")
    with simlab.LiveSession(**ball.build(), connection_file=file) as session, attach_to(file) as live:
        live.portal.call(live.client.list_tools)
        calls = [live.start("describe") for _ in range(65)]
        assert "64 requests" in next(as_completed(calls, 30)).result().content[0].text
        assert session.pump() == 16
        session.close()
        texts = [call.result(30).content[0].text for call in calls]
        assert sum("never ran" in text for text in texts) == 48


def test_a_mujoco_program_loads_neither_newton_nor_warp_and_its_file_goes_when_it_ends():
    code = (
        f"import mujoco, simlab, sys; model = mujoco.MjModel.from_xml_string({ARM!r})\n"
        "session = simlab.LiveSession(model, mujoco.MjData(model), connection_file='sim.json', allow_execute=True)\n"
        "session.dispatch('execute', {'code': 'session.dispatch(\"step\")'})\n"
        "import logging; print({'newton', 'warp'} & set(sys.modules), logging.getLogger().handlers)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60)
    assert (done.stdout, done.stderr, list(Path().iterdir())) == ("set() []\n", "", [])


def test_a_query_gives_derived_fields_of_the_present_state_and_changes_nothing():
    model = mujoco.MjModel.from_xml_string("""<mujoco><worldbody><body name="ball"><freejoint/><geom size="0.1"/></body>
        </worldbody><sensor><framepos objtype="body" objname="ball"/></sensor></mujoco>""")
    data = mujoco.MjData(model)
    with simlab.LiveSession(model, data) as session:
        session.dispatch("step", {"count": 100})
        lagging = data.xpos.copy()
        assert session.dispatch("query", {"field": "xpos", "body": 1})["values"] == [data.qpos[:3].tolist()]
        assert session.dispatch("query", {"field": "sensordata"})["values"] == data.qpos[:3].tolist()
    assert np.array_equal(data.xpos, lagging) and lagging[1, 2] > data.qpos[2]


def test_a_restore_on_solver_mujoco_keeps_the_activations():
    import newton

    builder = newton.ModelBuilder()
    newton.solvers.SolverMuJoCo.register_custom_attributes(builder)
    builder.add_mjcf("""<mujoco><worldbody><body><joint name="a"/><geom size="0.1"/></body></worldbody>
        <actuator><general joint="a" dyntype="filter" dynprm="0.1"/></actuator></mujoco>""")
    model = builder.finalize("cpu")
    solver = newton.solvers.SolverMuJoCo(model, use_mujoco_cpu=True)
    with simlab.LiveSession(model, model.state(), solver=solver, dt=0.01) as session:
        session.control.mujoco.ctrl.fill_(0.1)
        session.dispatch("step", {"count": 10})
        session.dispatch("checkpoint", {"name": "moving"})
        speeds = []
        for _ in range(2):
            session.dispatch("step", {"count": 10})
            speeds.append(session.state.joint_qd.numpy()[0])
            session.dispatch("restore", {"name": "moving"})
    assert speeds[0] == speeds[1] > 0
