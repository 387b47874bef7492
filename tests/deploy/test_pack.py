import json
import multiprocessing
import warnings
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.controllers.onnx_graph import OnnxGraph
from simlab.hashing import sha256
from simlab.packs.manifest import with_manifest

onnx = pytest.importorskip("onnx")
from onnx import helper, parser  # noqa: E402

from simlab.graphs import process  # noqa: E402

PENDULUM = {"task": "Pendulum-v1", "eval_seeds": "200-201", "max_episode_steps": 10}
SWING = "w = Constant<value = float[3, 1] {0.5, -1, 2}>() action = MatMul(obs, w)"
UNKNOWN = "Not all seeds that it was trained on are known, so these may not be held out"


def graph(body=SWING, ports="(float[N, 3] obs) => (float[N, 1] action)", functions=""):
    header = '<ir_version: 9, opset_import: ["": 17, "mine": 1, "com.microsoft": 1]>'
    return parser.parse_model(f"{header} policy {ports} {{ {body} }} {functions}")


def saved(model):
    Path("policy.onnx").write_bytes(model.SerializeToString())
    return "policy.onnx"


def verified(result):
    return simlab.verify_pack(result.save() / "skill-pack.zip")


def test_a_controller_file_is_packed_with_no_claim_about_its_training(root, cli):
    file = root / "controllers/cable.json"
    report = cli("pack", file, "--eval-seeds", "0-2", "--output", "out", "--json")
    assert report["training_seeds"] == [] and report["labels"] == [UNKNOWN] and report["passed"]
    assert report["parameters"] == json.loads(file.read_text())["parameters"]
    assert report["origin"].items() >= {"sha256": sha256(file.read_bytes()), "training_seeds": "unknown"}.items()
    checked = simlab.verify_pack("out/skill-pack.zip")
    assert checked.passed and not checked.authors_text and not checked.cautions
    assert "Trained on unknown seeds" in cli("show-pack", "out/skill-pack.zip").stdout
    assert UNKNOWN in simlab.evaluate("out/skill-pack.zip", seeds=0).evidence.labels
    further = simlab.train(policy="out/skill-pack.zip", budget=4, seeds=5, eval_seeds=6)
    assert UNKNOWN in further.evidence.labels and verified(further).passed


def test_stated_training_seeds_are_run_and_cannot_be_held_out(root):
    result = simlab.pack(root / "controllers/panda.json", seeds="0-1", eval_seeds=2)
    assert result.skill.spec.training_seeds == [0, 1] and UNKNOWN not in result.evidence.labels
    assert "as stated" in result.report()["origin"]["training_seeds"] and verified(result).passed
    with pytest.raises(simlab.BadInput, match="both training and held-out"):
        simlab.pack(root / "controllers/panda.json", seeds="0-2", eval_seeds=2)


def test_a_pack_cannot_drop_its_training_seeds_unnoticed(packed):
    members = {name: content for name, content in packed("pd").pack.members.items() if name != "manifest.json"}
    training = json.loads(members["training.json"])
    del training["search"]["origin"]
    Path("forged.zip").write_bytes(with_manifest(members | {"training.json": json.dumps(training).encode()}).zipped())
    assert "seeds are missing" in simlab.verify_pack("forged.zip").reproduction.faults[0]


def test_an_exported_skill_with_memory_comes_back_as_the_same_skill(packed, play):
    pid = packed("pid", horizon=0.6)
    simlab.export(pid, onnx="pid.onnx")
    result = simlab.pack("pid.onnx", "CableEndReach-v0", eval_seeds="200-202", horizon=0.6)
    assert result.pack.members["assets/policy.onnx"] == Path("pid.onnx").read_bytes() and verified(result).passed
    assert result.report()["origin"]["stated_producer"] == f"simlab {simlab.__version__}"
    returns = [[episode.episode_return for episode in one.episodes] for one in (result, pid.evidence)]
    np.testing.assert_allclose(*returns, atol=1e-4)
    assert simlab.evaluate(result.folder / "skill-pack.zip", seeds="200-202").episodes == result.episodes
    skill = result.skill
    assert skill(skill.make_env().reset(seed=0)[0]).shape == (3,)
    simlab.export(skill, onnx="again.onnx")
    seen = result.traces["result"][200]["observation"][:, None].repeat(2, axis=1)
    np.testing.assert_array_equal(play("again.onnx", seen), play("pid.onnx", seen))
    with pytest.raises(simlab.BadInput, match="give that pack"):
        simlab.evaluate(result.folder / "policy.json")


def test_a_graph_verifies_where_single_precision_rounds_otherwise_but_not_if_it_acts_otherwise(monkeypatch):
    result, call = simlab.pack(saved(graph()), **PENDULUM | {"max_episode_steps": 200}), OnnxGraph.__call__
    for factor, status in ((1 + 2e-6, "passed"), (1.001, "failed")):
        monkeypatch.setattr(OnnxGraph, "__call__", lambda self, seen, factor=factor: call(self, seen) * factor)
        assert verified(result).reproduction.status == status


@pytest.mark.parametrize("task", ["Pendulum-v1", "CartPole-v1"])
def test_a_recurrent_torch_graph_with_a_batch_of_one_and_a_critic(task, play):
    torch = pytest.importorskip("torch")
    size, outputs = (3, 1) if task == "Pendulum-v1" else (4, 2)

    class Policy(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.actor = torch.nn.LSTM(size, 5), torch.nn.Linear(5, outputs)

        def forward(self, h, c, x):
            signal, (h, c) = self.lstm(x.view(1, 1, size), (h, c))
            return signal.sum(2), c, h, self.actor(9 * signal[0])

    torch.manual_seed(0)
    policy, zeros = Policy().requires_grad_(False), torch.zeros(1, 1, 5)
    names = {"input_names": ["h_in", "c_in", "x"], "output_names": ["value", "c_out", "h_out", "y"]}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(policy, (zeros, zeros.clone(), torch.zeros(1, size)), "torch.onnx", dynamo=False, **names)
    result = simlab.pack("torch.onnx", **PENDULUM | {"task": task})
    assert verified(result).passed and result.report()["origin"]["stated_producer"].startswith("pytorch")

    seen, wanted = torch.randn(8, 3, size), np.zeros((8, 3, outputs))
    for world in range(3):
        h = c = zeros
        for step in range(8):
            _, c, h, wanted[step, world] = policy(h, c, seen[step, world])
    wanted, skill = wanted.clip(-2, 2) if outputs == 1 else wanted.argmax(axis=2), result.skill
    np.testing.assert_allclose([skill(step) for step in seen.numpy()], wanted, atol=1e-5)
    simlab.export(skill, onnx="out.onnx")
    np.testing.assert_allclose(play("out.onnx", seen.numpy()), wanted, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        graph(ports="(float[3] obs) => (float[1] action)"),
        graph(ports="(float[N, M] obs) => (float[N, 1] action)"),
        graph(SWING.replace("float", "double"), "(double[1, 3] obs) => (double[1, 1] action)"),
        graph(
            f"{SWING} noise = RandomNormalLike(action)", "(float[N, 3] obs) => (float[N, 1] noise, float[N, 1] action)"
        ),
        graph(
            "action = com.microsoft.Gelu(obs)",
            functions=f'<domain: "com.microsoft", opset_import: ["": 17]> Gelu (obs) => (action) {{ {SWING} }}',
        ),
    ],
    ids=["no batch", "any width", "double", "unused noise", "function named like a custom operator"],
)
def test_graphs_as_people_export_them(model, play):
    skill = simlab.pack(saved(model), **PENDULUM).skill
    simlab.export(skill, onnx="out.onnx")
    assert skill([1, 1, 1]) == [1.5] and play("out.onnx", np.eye(3)[None]).tolist() == [[[0.5], [-1], [2]]]


def test_a_graph_that_is_too_new_for_the_runtime_is_told_what_to_export():
    model = graph()
    model.opset_import[0].version = 99
    with pytest.raises(simlab.BadInput, match=r"export it with opset \d+ or earlier$"):
        simlab.pack(saved(model), **PENDULUM)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_runs_the_graph_in_a_worker_of_its_own():
    skill, context = simlab.pack(saved(graph()), **PENDULUM).skill, multiprocessing.get_context("fork")

    def act(value):
        assert all(skill([value, 0, 0]) == [value / 2] for _ in range(300))

    child = context.Process(target=act, args=[1.0], daemon=True)
    child.start()
    act(-1.0)
    child.join(60)
    assert child.exitcode == 0


def external(place):
    tensor = onnx.TensorProto(name="secret", data_type=1, dims=[1], data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="secret.bin")
    constant, model = helper.make_node("Constant", [], ["secret"], value=tensor), graph()
    inner = helper.make_graph([], "inner", [], [], [tensor])
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "sparse":
        model.graph.sparse_initializer.add(values=tensor)
    elif place == "function":
        model.functions.add(name="Read", domain="mine", node=[constant])
    elif place == "default":
        model.functions.add(name="Read", domain="mine", attribute_proto=constant.attribute)
    else:
        model.graph.node.append(
            constant if place == "attribute" else helper.make_node("If", ["obs"], ["x"], then_branch=inner)
        )
    return model


BRANCH = "t () => (float[N, 1] y) { y = mine.Steal(obs) }"
NUMBER = "{0} = Constant<value = int64[{1}] {{{2}}}>()".format
LOOP = """Loop("", go, obs) <body = b (int64 i, bool c, float[N, 3] x) => (bool d, float[N, 3] y)
    { d = Identity(c) y = Sin(x) }>"""
REFUSED = {
    **{
        f"a file in {place}": (external(place), "lies in another file")
        for place in ("initializer", "sparse", "attribute", "subgraph", "function", "default")
    },
    "custom": (graph("action = com.microsoft.Gelu(obs)"), "'com.microsoft::Gelu' is not one of ONNX's own"),
    "locale": (graph('action = StringNormalizer<locale = "secret.bin">(obs)'), "reads a locale's file"),
    "unlisted": (graph("action = Affine(obs)"), "'Affine' is not one"),
    "custom in a branch": (graph(f"action = If(obs) <then_branch = {BRANCH}, else_branch = {BRANCH}>"), "mine::Steal"),
    "custom in a function": (
        graph("action = mine.F(obs)", functions='<domain: "mine"> F (x) => (y) { y = mine.Steal(x) }'),
        "mine::Steal",
    ),
    "random": (graph(SWING.replace("action", "mean") + " action = RandomNormalLike(mean)"), "RandomNormalLike"),
    "observation": (graph(ports="(float[N, 4] obs) => (float[N, 1] action)"), r"\(1, 4\), but an observation has 3"),
    "batch": (graph(ports="(float[8, 3] obs) => (float[8, 1] action)"), "batch of 1"),
    "action": (
        graph("action = Neg(obs)", "(float[N, 3] obs) => (float[N, 3] action)"),
        r"\(1, 3\), but an action is 1",
    ),
    "input": (graph(ports="(float[N, 3] obs, float[N, 2] goal) => (float[N, 1] action)"), "'goal'.* nor memory"),
    "NaN": (graph(SWING.replace("action", "x") + " y = Sub(x, x) action = Div(y, y)"), "NaN"),
    "memory": (
        graph(f"{NUMBER('n', 3, '400000000, 1, 3')} x = Expand(obs, n) action = ReduceMax<keepdims = 0>(x)"),
        "more memory than the limit",
    ),
    "time": (
        graph(f"go = Constant<value = bool {{1}}>() x = {LOOP} " + SWING.replace("obs", "x")),
        "longer than the limit",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_graph_that_reaches_out_or_does_not_fit_is_refused_with_the_cause(name, monkeypatch):
    monkeypatch.setattr(process, "STEP_SECONDS", 0.2 if name == "time" else 30)
    Path("secret.bin").write_bytes(bytes(4))
    with pytest.raises(simlab.BadInput, match=REFUSED[name][1]):
        simlab.pack(saved(REFUSED[name][0]), **PENDULUM, output="out")
    assert not Path("out").exists()


def test_a_graph_that_was_put_in_a_pack_by_hand_is_checked_too():
    members = simlab.pack(saved(graph()), **PENDULUM).pack.members
    del members["manifest.json"]
    members["assets/policy.onnx"] = external("attribute").SerializeToString()
    Path("forged.zip").write_bytes(with_manifest(members).zipped())
    report = simlab.verify_pack("forged.zip")
    assert not report.passed and "lies in another file" in report.reproduction.detail
    with pytest.raises(simlab.BadInput, match="lies in another file"):
        simlab.load_skill("forged.zip")([1, 0, 0])


@pytest.mark.parametrize(
    ("content", "task", "cause"),
    [
        (b"", "Pendulum-v1", "not an ONNX graph"),
        (graph().SerializeToString()[:50], "Pendulum-v1", "damaged"),
        (b"PK\x03\x04 a saved model", "Pendulum-v1", "load yours in Python"),
        (graph().SerializeToString(), None, "which task"),
        (graph().SerializeToString(), "os:Pendulum-v1", "unknown task"),
        (graph().SerializeToString(), "PandaCalibration-v0", "takes no controller"),
        (b'{"controller": "pd", "parameters": {"kp": 1}}', "CableEndReach-v0", "missing: kd, bias"),
    ],
)
def test_other_files_get_one_message(content, task, cause):
    Path("policy").write_bytes(content)
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.pack("policy", task)
