import linecache
import subprocess
import sys
import threading

import pytest

from simlab.cells import CellFailed, CellWorkspace, Unencodable
from simlab.errors import BadInput

KERNEL = """
@wp.kernel
def {name}(values: wp.array(dtype=float)):
    values[wp.tid()] = {value}
"""
LAUNCH = "values = wp.zeros(2, device='cpu'); wp.launch({name}, 2, [values], device='cpu'); values.numpy()"


@pytest.fixture
def workspace():
    made = CellWorkspace()
    yield made
    made.close()


@pytest.fixture
def run(workspace):
    return lambda code: workspace.run(workspace.compile(code))


def test_definitions_outlive_their_cell(run, workspace):
    run("import dataclasses, inspect\n@dataclasses.dataclass\nclass Gain:\n    k: 'float'\n")
    run("# \x0c \u2028\r\ndef twice(x):\r\n    return 2 * x")
    workspace.names["given"] = 4.0
    assert run("twice(Gain(given).k)") == {"result": 8.0, "stdout": "", "truncated": False}
    assert run("inspect.getsource(twice)")["result"] == "def twice(x):\n    return 2 * x\n"
    assert workspace.variables() == ["Gain", "dataclasses", "given", "inspect", "twice"]


def test_result_wins_only_in_the_cell_that_sets_it(run):
    assert [run("result = 1\n2")["result"] for _ in range(2)] == [1, 1]
    assert run("if False:\n    result = 5\nresult + 2")["result"] == 3
    assert run("")["result"] is None
    assert run("_")["result"] == 3
    assert run("def set_it():\n    global result\n    result = 9\nset_it()")["result"] == 9
    assert run("result = None\n4")["result"] is None


@pytest.mark.parametrize(
    ("code", "plain"),
    [
        ("{'a': (1, float('nan')), 2: {True}}", {"a": [1, None], "2": [True]}),
        ("np.array([[0.5, np.inf]], np.float32)", [[0.5, None]]),
        ("np.longdouble(2), np.bool_(True), np.str_('a')", [2.0, True, "a"]),
        ("'\\ud800'", "?"),
        ("[0] * 16_384", [0] * 16_384),
    ],
)
def test_plain_values_are_encoded(run, code, plain):
    assert run(f"import numpy as np\n{code}")["result"] == plain


@pytest.mark.parametrize(
    ("code", "summary"),
    [
        ("Loud([1])", "<Loud of length 1>"),
        ("[Loud()]", "<list of length 1>"),
        ("[0] * 16_385", "<list of length 16385>"),
        ("'x' * 65_535", "<str of length 65535>"),
        ("10 ** 5000", "<int>"),
        ("np.zeros((10**9, 0))", "<ndarray of shape (1000000000, 0), float64>"),
        ("ring = []; ring.append(ring); ring", "<list of length 1>"),
        ("{1: 0, '1': 0}", "<dict of length 2>"),
    ],
)
def test_other_values_are_summarised_without_running_their_code(run, code, summary):
    run("import numpy as np\nclass Loud(list):\n    __repr__ = __iter__ = __len__ = lambda self: print('ran')")
    assert run(code) == {"result_repr": summary, "stdout": "", "truncated": False}


def test_an_unencodable_result_keeps_the_effects(run):
    with pytest.raises(Unencodable, match=r"(?s)do not repeat it.*<object>.*said"):
        run("kept = 3; print('said'); result = object()")
    assert run("kept")["result"] == 3


@pytest.mark.parametrize("code", ["x = 1\n(", "x = 1\nreturn", "x = '\0'", "x = '\ud800'", "#" * 65_537, "-" * 60_000])
def test_code_that_cannot_compile_runs_nothing(run, workspace, code):
    with pytest.raises(BadInput, match=r"nothing ran|limit is 65,536"):
        run(code)
    assert workspace.variables() == []


def test_a_failure_gives_its_line_frames_and_output(run):
    run("def down(n):\n    return down(n - 1) if n else 1 / 0")
    with pytest.raises(CellFailed) as failure:
        run("print('before')\nresult = 1\ndown(20)")
    text = str(failure.value)
    assert text.startswith("ZeroDivisionError at line 3: division by zero\n")
    assert text.count("line 2, in down: return down(n - 1)") == 8
    assert text.endswith("Printed:\nbefore\n")
    assert run("7")["result"] == 7
    with pytest.raises(CellFailed, match="SystemExit at line 1: 2"):
        run("raise SystemExit(2)")


def test_a_flood_is_cut(run):
    reply = run("for _ in range(10_000): print('x' * 99)")
    assert (len(reply["stdout"]), reply["truncated"]) == (16_384, True)


def test_only_the_cells_own_thread_is_captured(run, workspace, capsys):
    before = sys.stdout
    workspace.names["other"] = threading.Thread(target=print, args=["theirs"])
    reply = run("import sys; print('mine'); other.start(); other.join(); print('too', file=sys.stderr)")
    assert (reply["stdout"], capsys.readouterr().out) == ("mine\ntoo\n", "theirs\n")
    assert sys.stdout is before


def test_old_sources_and_closed_workspaces_are_let_go(run, workspace):
    cells = [workspace.compile("x = 1") for _ in range(70)]
    for cell in cells:
        workspace.run(cell)
    assert [cell.file in linecache.cache for cell in cells] == [False] * 6 + [True] * 64
    name = run("__name__")["result"]
    workspace.close()
    assert (workspace.variables(), name in sys.modules, cells[-1].file in linecache.cache) == ([], False, False)


@pytest.mark.parametrize("launched_at_once", [False, True])
def test_a_broken_kernel_leaves_the_others_usable(run, launched_at_once):
    run("import warp as wp" + KERNEL.format(name="good", value="2.0"))
    broken = KERNEL.format(name="bad", value="missing(1.0)")
    if not launched_at_once:
        run(broken)
        assert run(LAUNCH.format(name="good"))["result"] == [2.0, 2.0]
    with pytest.raises(CellFailed, match="missing"):
        run(broken * launched_at_once + LAUNCH.format(name="bad"))
    assert run(LAUNCH.format(name="good"))["result"] == [2.0, 2.0]
    run(KERNEL.format(name="bad", value="3.0"))
    assert run(LAUNCH.format(name="bad"))["result"] == [3.0, 3.0]


def test_warp_is_not_imported():
    code = "from simlab.cells import *; w = CellWorkspace(); w.run(w.compile('1')); print('warp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
