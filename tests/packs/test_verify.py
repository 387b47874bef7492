"""Honest packs pass, and forged ones fail even though their manifests are recomputed."""

import hashlib
import io
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.envs.tasks.cable import CableEndReach
from simlab.packs.contents import describe_pack
from simlab.replay import embedded_data, render_replay
from simlab.replay.page import RELEASED_VIEWERS, split_page
from simlab.replay.room import as_text


def statuses(report):
    return report.integrity.status, report.reproduction.status, report.signature.status


def assert_caught(path, cause):
    report = simlab.verify_pack(path)
    assert not report
    assert statuses(report) == ("passed", "failed", "not checked")
    assert cause in " ".join([report.reproduction.detail, *report.reproduction.faults])


def test_an_honest_pack_passes_and_says_what_is_only_hashed(pack, trained):
    report = simlab.verify_pack(pack, tolerance=0)
    assert report and statuses(report) == ("passed", "passed", "not checked")
    assert (report.digest, report.changes) == (trained.report()["digest"], [])
    assert {"simlab/", "README.md", "requirements.lock.txt", "versions.json"} <= set(report.only_hashed)
    assert not [part for part in report.only_hashed if part.startswith(("evidence", "traces", "replay", "policy"))]


@pytest.mark.parametrize("way", ["stored backwards", "with folder entries", "inside its folder", "left unpacked"])
def test_an_honest_rezip_passes(way, draft, unpacked, trained):
    path = {
        "stored backwards": lambda: type(draft)(reversed(draft.items())).zipped(),
        "with folder entries": lambda: shutil.make_archive("again", "zip", unpacked),
        "inside its folder": lambda: shutil.make_archive("again", "zip", ".", "unpacked"),
        "left unpacked": lambda: unpacked,
    }[way]()
    report = simlab.verify_pack(path)
    assert report and report.digest == trained.report()["digest"]


FORGERIES = {
    "parameter": ("policy.json", "parameters", "kp", lambda kp: kp * 0.99, "episodes[0]"),
    "controller": ("policy.json", "controller", "release", "policy.json: controller"),
    "outcome": ("evidence.json", "episodes", 1, "success", False, "episodes[1]: success"),
    "time": ("evidence.json", "episodes", 0, "time", 0.02, "episodes[0]: time"),
    "metric": ("evidence.json", "episodes", 2, "metrics", "effort", None, "episodes[2]: metrics: effort"),
    "engine": ("evidence.json", "engine", "mujoco", "engine is 'mujoco'"),
    "cost": ("evidence.json", "summary", "result", "mean_cost", 0.1, "summary: result: mean_cost"),
    "comparison": ("evidence.json", "comparisons", "baseline", "cost_difference", -1.0, "baseline: cost_difference"),
    "gate": ("evidence.json", "gates", 0, "limit", 5.0, "gates[0]: limit"),
    "dropped gates": ("evidence.json", "gates", [], "gates has 0 entries"),
    "control": ("evidence.json", "controls", "zero", 0, "reason", "workspace", "controls: zero[0]: reason"),
    "baseline": ("evidence.json", "baseline", 0, "time", 5.0, "baseline[0]: time"),
    "limits": ("limits.json", "limits", "length", "high", 2.0, "limits: length: high"),
    "config": ("problem.json", "config", "bend", 1.1e5, "evidence.json: "),
    "training outcome": ("training.json", "episodes", 0, "reason", "timeout", "training.json: episodes[0]"),
}


@pytest.mark.parametrize("kind", FORGERIES)
def test_a_forged_claim_fails_though_all_else_in_the_pack_agrees_with_it(kind, draft):
    *where, value, cause = FORGERIES[kind]
    assert_caught(draft.put(*where, value=value).covered_up().forged(), cause)


SEAL = {"secret": "0" * 64, "broken_by": "", "budget": 99, "earlier_runs": 0, "earlier_submissions": 0}
CONTRADICTIONS = {
    "many seeds": (
        "problem.json",
        "held_out_seeds",
        list(range(200, 10_200)),
        "has 3 entries, but problem.json gives 10,000",
    ),
    "held-out seeds": ("problem.json", "held_out_seeds", [300, 301, 302], "episodes has other seeds"),
    "overlap": ("problem.json", "training_seeds", [0, 200], "must not overlap"),
    "seal": ("training.json", "search", "seal", SEAL, "broken_by"),
    "training seeds": ("problem.json", "training_seeds", [2, 3], "training.json: episodes has other seeds"),
    "parameters": ("evidence.json", "parameters", {"kp": 1.0}, "parameters: kp"),
    "dropped episode": ("evidence.json", "controls", "zero", lambda episodes: episodes[1:], "zero has 2 entries"),
    "dropped controls": ("evidence.json", "controls", {}, "has no episodes of its own"),
    "dropped metric": ("evidence.json", "episodes", 1, "metrics", {}, "episodes[1] has other metrics"),
    "summary": ("evidence.json", "summary", "result", "mean_time", 0.1, "summary: result: mean_time"),
    "verdict": ("evidence.json", "passed", False, "evidence.json: passed"),
    "training summary": ("training.json", "summary", "successes", 0, "training.json: summary"),
    "training effort": ("training.json", "search", "candidates", 4, "the last round: candidates"),
    "training curve": ("training.json", "search", "rounds", -1, "best_cost", 0.01, "the last round: best_cost"),
    "tolerance of its own": ("evidence.json", "tolerance", 1.0, "unknown field 'tolerance'"),
}


@pytest.mark.parametrize("kind", CONTRADICTIONS)
def test_a_pack_that_contradicts_itself_is_refused_before_any_rerun(kind, draft, monkeypatch):
    monkeypatch.setattr(CableEndReach, "make_engine", lambda *_: pytest.fail("it was run"))
    *where, value, cause = CONTRADICTIONS[kind]
    assert_caught(draft.put(*where, value=value).forged(), cause)


def test_a_control_that_is_left_out_everywhere_is_missed(draft):
    for field in ("controls", "summary"):
        draft.put("evidence.json", field, value=lambda runs: {name: runs[name] for name in runs if name != "zero"})
    assert_caught(draft.covered_up().forged(), "'zero' is missing")


def test_text_that_cannot_be_checked_is_given_as_the_authors(draft, call):
    draft.put("evidence.json", "labels", value=["Tested on hardware"]).put(
        "evidence.json", "plots", 0, "title", value="Mine"
    )
    path = draft.covered_up().forged()
    assert simlab.verify_pack(path).authors_text == ["Tested on hardware", "Mine (distance, m, limit 0.025)"]
    assert "Author says   Tested on hardware" in call("verify-pack", path).stdout


def test_a_caution_that_the_author_took_out_is_given_again(draft_of):
    simlab.train("PandaCalibration-v0", horizon=0.2, output="out")
    draft = draft_of("out/skill-pack.zip").put("evidence.json", "labels", value=[])
    assert simlab.verify_pack(draft.covered_up().forged()).cautions[0].startswith("Synthetic data")


def test_a_result_that_this_simlab_does_not_know_is_neither_false_nor_passed(draft):
    for index in range(3):
        draft.put("evidence.json", "episodes", index, "metrics", "on_hardware", value=1.0)
    report = simlab.verify_pack(draft.covered_up().forged())
    assert not report and report.reproduction.status == "impossible"
    assert "'on_hardware' is unknown" in report.reproduction.faults[0]
    assert_caught(draft.put("evidence.json", "gates", 0, "limit", value=5.0).covered_up().forged(), "gates[0]: limit")


def test_a_task_cannot_pass_as_a_problem_with_no_controller(draft):
    for name in ("problem.json", "policy.json", "evidence.json"):
        draft.put(name, "controller", value=None)
    assert_caught(draft.covered_up().forged(), "controller is None")


def test_a_rerun_shows_progress_and_stops_at_a_limit_that_can_be_raised(pack, monkeypatch):
    report = simlab.verify_pack(pack, max_seconds=1e-6)
    assert not report and report.reproduction.status == "impossible" and "--max-seconds" in report.reproduction.detail
    monkeypatch.setattr("simlab.packs.rerun.QUIET_SECONDS", 0)
    shares = []
    assert simlab.verify_pack(pack, max_seconds=1e6, progress=lambda _, share: shares.append(share))
    assert shares == sorted(shares) and shares[0] == 0 and 0.9 < shares[-1] <= 1


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("result/201/observation", lambda array: array + 1e-4, "is off by up to 0.0001"),
        ("result/201/signal/distance", lambda array: array / 2, "signal/distance is off"),
        ("result/201/action", lambda _: None, "action is missing"),
        ("baseline/200/action", lambda array: array * np.nan, "finite row"),
        ("result/200/reward", lambda array: array[:-1], "of shape"),
        ("result/200/time", lambda _: None, "is missing"),
        ("result/7/time", lambda _: np.zeros(3), "is not expected"),
    ],
)
def test_a_forged_trace_fails(name, change, cause, draft):
    draft.put_array("traces.npz", name, change)
    assert_caught(draft.forged(), cause)


def test_forged_replay_data_fail(draft):
    data = embedded_data(draft["replay.html"].decode())
    data["episodes"]["rows"][0]["time"] = 0.02
    draft["replay.html"] = render_replay(data).encode()
    assert_caught(draft.forged(), "replay.html: episodes: rows[0]: time")


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        (b"<script>document.body.textContent = 'Passed'</script>", "not the page that its data make"),
        (b'<script type="application/json" id="page-data">{}</script>', "exactly one block of data"),
        (b" " * 7 * 2**20, "larger than the limit"),
    ],
    ids=["script", "second data", "padding"],
)
def test_a_forged_replay_page_fails(added, cause, draft):
    draft["replay.html"] += added
    assert_caught(draft.forged(), cause)


@pytest.mark.parametrize("name", ["robot-pack-1.zip", "robot-pack-2.zip", "mesh-pack-2.zip"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: {"passed": not data["passed"]}, "passed"),
        (lambda data: {"recordings": []}, "recordings"),
        (lambda data: {"version": 3 - data["version"]}, "version"),
        (lambda data: {"checks": []}, "checks"),
        (lambda data: {"geoms": {}}, "geoms"),
    ],
)
def test_a_forged_page_of_any_version_fails(name, change, cause, draft_of, root):
    draft = draft_of(root / "tests/formats" / name)
    data = embedded_data(draft["replay.html"].decode())
    draft["replay.html"] = draft["replay.html"].replace(as_text(data).encode(), as_text(data | change(data)).encode())
    assert_caught(draft.forged(), cause)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("geoms/faces", lambda faces: faces + np.uint16(9), "a vertex that its mesh lacks"),
        ("geoms/size", lambda size: 2 * size, "geoms: size"),
        ("clip/jpeg", lambda _: np.zeros(3), "clip/seed is missing"),
    ],
)
def test_scenery_that_is_unsound_or_not_the_pages_fails(name, change, cause, draft_of, root):
    draft = draft_of(root / "tests/formats/mesh-pack-2.zip").put_array("scene.npz", name, change)
    assert_caught(draft.forged(), cause)


def test_a_page_is_not_excused_by_the_packs_own_copy_of_the_viewer(draft):
    draft["simlab/replay/styles/base.css"] += b"\n"
    draft["replay.html"] = draft["replay.html"].replace(b"<h1></h1>", b"<h1></h1>PASSED 10/10")
    assert_caught(draft.forged(), "not the page that its data make")


def test_todays_viewer_is_among_those_that_later_releases_will_know():
    digest = hashlib.sha256(split_page(render_replay({}))[0].encode()).hexdigest()
    assert digest in RELEASED_VIEWERS, f"add {digest}"


def test_without_a_rerun_a_forgery_passes_and_the_report_says_why(draft):
    report = simlab.verify_pack(draft.put("evidence.json", "passed", value=False).forged(), rerun=False)
    assert report and statuses(report) == ("passed", "not checked", "not checked")
    assert report.only_hashed == ["every member"]


def test_the_verifier_sets_the_tolerance(draft):
    path = draft.put("limits.json", "limits", "damping", value=lambda damping: damping + 1e-5).forged()
    assert not simlab.verify_pack(path)
    assert simlab.verify_pack(path, tolerance=1e-4)


@pytest.mark.parametrize("holds", [True, False])
def test_other_library_versions_are_named_beside_whether_the_result_holds(holds, draft):
    draft.put("versions.json", "versions", "numpy", value="1.26.4")
    draft["simlab/envs/tasks/cable.py"] += b"\n"
    if not holds:
        draft.put("evidence.json", "episodes", 0, "metrics", "distance", value=lambda distance: distance + 1e-3)
    report = simlab.verify_pack(draft.forged())
    assert report.passed == holds
    assert report.changes == [
        f"numpy was 1.26.4, and is {np.__version__} here",
        "simlab's source differs in 1 of its files, such as simlab/envs/tasks/cable.py",
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("problem.json", "task", "Mine-v0"), "--import MODULE"),
        (("problem.json", "controller", "mine"), "--import MODULE"),
        (("problem.json", "config", "revision", 7), "revision must be"),
        (("problem.json", "config", "novelty", 7), "unknown field 'novelty'"),
        (("policy.json", "parameters", "kp", 1e6), "kp must be from 0 to 60"),
    ],
)
def test_a_pack_that_cannot_be_rerun_says_so_and_fails(change, cause, draft):
    report = simlab.verify_pack(draft.put(*change[:-1], value=change[-1]).covered_up().forged())
    assert not report and report.reproduction.status == "impossible"
    assert cause in report.reproduction.detail


@pytest.mark.parametrize("argument", [{"tolerance": 1.0}, {"tolerance": np.nan}, {"threads": 0}, {"max_seconds": 0}])
def test_a_bad_argument_is_not_blamed_on_the_pack(argument, pack):
    with pytest.raises(simlab.BadInput, match=f"{next(iter(argument))} must be"):
        simlab.verify_pack(pack, **argument)


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark").absolute(),)


def test_no_pickle_is_read(draft):
    draft.put_array("traces.npz", "result/200/time", lambda _: np.array([LeavesAMark()]))
    assert_caught(draft.forged(), "not plain numbers")
    Path("policy.pkl").write_bytes(pickle.dumps(LeavesAMark()))
    with pytest.raises(simlab.BadInput, match="not UTF-8"):
        simlab.evaluate("policy.pkl")
    assert not Path("mark").exists()


def test_an_array_that_declares_more_than_it_holds_is_not_allocated(draft):
    header, file = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("result/200/time.npy", header.getvalue())
    draft["traces.npz"] = file.getvalue()
    assert_caught(draft.forged(), "of the size that it declares")


def test_no_code_from_a_pack_runs(draft):
    code = f"open({json.dumps(str(Path('mark').absolute()))}, 'w')".encode()
    draft |= {name: code for name in [*draft, "payload.py"] if name.endswith(".py")}
    path = draft.forged()
    assert "payload.py" in simlab.verify_pack(path).only_hashed
    assert simlab.evaluate(path, seeds=200).passed and describe_pack(path)["passed"]
    assert not Path("mark").exists()


@pytest.mark.parametrize("field", ["task", "controller"])
def test_a_name_in_a_pack_is_never_imported(field, draft, monkeypatch, tmp_path):
    Path("payload.py").write_text("open('mark', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    path = draft.put("problem.json", field, value="payload:Thing").forged()
    assert not simlab.verify_pack(path)
    with pytest.raises(simlab.BadInput, match=f"unknown {field}"):
        simlab.load_skill(path)
    assert not Path("mark").exists()
