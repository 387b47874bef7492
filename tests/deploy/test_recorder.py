"""Whatever NumPy gives for a batch, the recorded graph gives too."""

import math
from collections import deque

import numpy as np
import pytest
from scipy.special import erf

pytest.importorskip("onnx")
from simlab import BadInput
from simlab.graphs.recorder import record

TABLE = np.arange(12.0).reshape(4, 3)
MATRIX = np.random.default_rng(0).normal(size=(6, 4))
STEPS = np.random.default_rng(1).normal(size=(12, 9, 6)).astype(np.float32).astype(float)
STEPS[0, 0], STEPS[1, 1, :3] = 0, 0


def agree(make, play):
    law = make(STEPS.shape[1])
    with np.errstate(all="ignore"):
        wanted = np.array([np.array(law(step.copy()), float).reshape(len(step), -1) for step in STEPS])
    recording = record(lambda: make(1), 6)
    np.testing.assert_allclose(play(recording.model.SerializeToString(), STEPS), wanted, rtol=2e-6, atol=2e-6)
    return recording


def written_through_views(x):
    out = np.zeros((len(x), 2, 3))
    row = out[:, 1]
    row += x[:, :3]
    out[:, 0, ::2] = x[:, 4:]
    out[out < -0.5] = 7
    np.clip(out, -0.2, None, out=out)
    return np.divide(out, x.reshape(-1, 2, 3), out=np.ones_like(out), where=x.reshape(-1, 2, 3) > 0.1)


def masked_rows(x):
    out, near = np.array(x[:, :3]), x[:, 5] > 0
    if near.any():
        out[near] -= 2 * x[near, 3:]
    return out


def one_hot(x):
    out = np.full((len(x), 6), 0.5)
    out[np.arange(len(x)), x.argmax(axis=1)] = x.min(axis=1)
    return out


def phase(x):
    return (x[:, :3] > 0).sum(axis=1)


UNARY = """negative positive abs fabs sign floor ceil trunc rint square sqrt cbrt reciprocal exp exp2 expm1 log log2
log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh radians degrees isfinite logical_not"""
BINARY = """add subtract multiply divide maximum minimum fmax fmin hypot arctan2 copysign heaviside logaddexp less
less_equal greater greater_equal equal not_equal logical_and logical_or logical_xor"""
LAWS = {
    **{name: getattr(np, name) for name in UNARY.split()},
    **{name: lambda x, name=name: getattr(np, name)(x[:, :3], x[:, 3:]) for name in BINARY.split()},
    **{
        name: lambda x, name=name: getattr(np, name)(x.reshape(-1, 3, 2) * [1, 0], axis=1)
        for name in "sum prod max min mean var std any all argmax argmin cumsum count_nonzero diff flip".split()  # noqa: SIM905
    },
    "wrapped angle": lambda x: np.hstack([(4 * x + np.pi) % (2 * np.pi) - np.pi, x // 0.3, np.fmod(x, 0.3), x**2]),
    "booleans": lambda x: ((x > 0) & ~(x > 1) | (x < -1)) + (x > 0.5),
    "norms": lambda x: np.stack([np.linalg.norm(x, order, axis=1) for order in (None, 1, 3, np.inf)], axis=1),
    "cross": lambda x: np.cross(np.cross(x[:, :3], x[:, 3:]), [0, 0, 1]),
    "constant weights": lambda x: np.hstack([x @ MATRIX, np.matvec(MATRIX.T, x), x.dot(MATRIX), (MATRIX.T @ x.T).T]),
    "matrices": lambda x: x.reshape(-1, 2, 3) @ x.reshape(-1, 2, 3).mT + (x @ MATRIX[:, 0])[:, None, None],
    "einsum": lambda x: np.einsum("wi,ij,wj->w", x, MATRIX, x[:, :4]) + np.einsum("...i,...i", x, x),
    "select": lambda x: np.select([x < -1, x < 0], [1.5, x * 2], default=x.round(1)),
    "interp": lambda x: np.interp(x, [-1, 0, 0.5], [3, -1, 2]),
    "arranged": lambda x: np.column_stack([np.roll(x, 2, axis=1), np.ones(len(x)), np.tile(x[:, [3, 0]], 2)]),
    "from lists": lambda x: np.array([[x[:, 0], -x[:, 1]], [x[:, 2], np.zeros(len(x))]]).transpose(2, 0, 1),
    "types": lambda x: (3 * x).astype(int) + x.astype(bool) + np.nan_to_num(x / x, nan=4) + np.isclose(x, 0),
    "table": lambda x: TABLE[phase(x)] + np.array(TABLE)[-phase(x)] + np.take(TABLE, phase(x), axis=0),
    "chosen point": lambda x: x.reshape(-1, 2, 3)[np.arange(len(x)), (x[:, 0] > 0).astype(int)],
    "along an axis": lambda x: np.take_along_axis(x, x.argmin(axis=1, keepdims=True), axis=1),
    "world by world": lambda x: [[row[0] if row[1] > 0 else max(row[2], 0.1)] for row in x],
    "constant": lambda x: np.ones((len(x), 2)),
    "views": written_through_views,
    "masked rows": masked_rows,
    "one hot": one_hot,
}


@pytest.mark.parametrize("name", LAWS)
def test_a_law_without_memory(name, play):
    assert agree(lambda worlds: lambda x: LAWS[name](x), play).memory == {}


class Phases:
    def __init__(self, worlds):
        self.phase, self.best = np.zeros(worlds, int), np.full(worlds, np.inf)

    def __call__(self, x):
        self.phase[(x[:, 0] > 0.3) & (self.phase < 3)] += 1
        np.minimum(self.best, x[:, 1], out=self.best)
        return TABLE[self.phase] * self.best[:, None]


class Filtered:
    last, steps = None, 0

    def __init__(self, worlds):
        self.history = deque([np.zeros((worlds, 6))] * 2, maxlen=2)

    def __call__(self, x):
        self.last = x if self.last is None else 0.5 * (self.last + x)
        steps = self.steps
        self.steps += 1
        self.history.append(x)
        return self.last if self.steps < 4 else self.history[0] * steps


SHARED = {"gains": np.array([1.0, 2, 3])}


class Nested:
    def __init__(self, worlds):
        self.inner, self.state, self.table = Phases(worlds), {"sum": 0.0}, SHARED

    def __call__(self, x):
        self.state["sum"] += x[:, 3:]
        return self.inner(x) + self.state["sum"] * self.table["gains"]


@pytest.mark.parametrize(
    ("kind", "memory"),
    [
        (Phases, {"phase": 1, "best": 1, "(started)": 1}),
        (Filtered, {"last": 6, "steps": 1, "history[0]": 6, "history[1]": 6, "(started)": 1}),
        (Nested, {"inner.phase": 1, "inner.best": 1, "state['sum']": 3, "(started)": 1}),
    ],
)
def test_memory_is_found_wherever_it_is_kept_and_starts_from_zeros(kind, memory, play):
    assert agree(kind, play).memory == memory and type(SHARED["gains"]) is np.ndarray


class Worded:
    mode = "wait"

    def __call__(self, x):
        self.mode = "go"
        return x


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        (lambda x: np.sort(x), r"np.sort has no counterpart here \(test_recorder.py, line \d+\)"),
        (lambda x: np.linalg.solve(x[:, :4].reshape(-1, 2, 2), x[:, 4:, None]), "np.solve"),
        (lambda x: erf(x), "erf"),
        (lambda x: math.sin(x[0, 0]), "float"),
        (lambda x: x.tolist(), "tolist"),
        (lambda x: np.tile(x, 2)[np.tile(x, 2) * np.arange(12) > 1].sum(), "more than 256 ways"),
        (Worded(), "changes `mode`"),
    ],
)
def test_anything_else_is_named_and_numpy_is_left_as_it_was(law, cause):
    zeros = np.zeros
    with pytest.raises(BadInput, match=cause):
        record(lambda: law, 6)
    assert np.zeros is zeros
