"""The manual's examples run, and its links resolve.

Each page runs in an empty folder: every `python` block, and every `sh` block that calls `simlab`, in order. An HTML
comment just before a block changes that:

    <!-- not run: WHY -->    the block is passed over
    <!-- file: NAME -->      the block is saved under that name before the page runs

The files that a page takes to be the reader's own are in `READERS_FILES`, and all are synthetic.
"""

import os
import re
import shlex
import sys
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import mujoco
import numpy as np
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from simlab.cli import main
from simlab.physics.robots.loading import built_in_robot
from simlab.recordings.hand.synthetic import reach_and_grasp
from simlab.recordings.synthetic_cable import cable_recording

ROOT = Path(__file__).parents[1]
PAGES = [str(path.relative_to(ROOT)) for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]]
LINK = """<link name="{0}"><inertial><origin xyz="0.15 0 0"/><mass value="1"/>
<inertia ixx="0.001" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{1}" type="revolute"><parent link="{2}"/><child link="{0}"/><origin xyz="0.3 0 0"/><axis xyz="0 1 0"/>
<limit lower="-3" upper="3" effort="50" velocity="5"/></joint>"""
ARM = f"""<robot name="synthetic"><link name="base"/>
{LINK.format("upper", "shoulder", "base")}{LINK.format("lower", "elbow", "upper")}</robot>"""


def save_table(name, header, *columns, separator=","):
    np.savetxt(name, np.column_stack(columns), "%.6f", separator, header=separator.join(header), comments="")


def save_log(name, xml, seconds, seed=0):
    """Smooth motion within the joints' ranges, under the torques of plain MuJoCo and some friction."""
    model = mujoco.MjModel.from_xml_string(xml)
    data, rng, times = mujoco.MjData(model), np.random.default_rng(seed), np.arange(0, seconds, 0.01)
    rate = rng.uniform(0.5, 3, (3, 1, model.nv))
    phase = rate * times[:, None] + rng.uniform(0, 7, rate.shape)
    q, v, a = (0.25 * wave.sum(axis=0) for wave in (np.sin(phase), rate * np.cos(phase), -(rate**2) * np.sin(phase)))
    q, torques = q + model.jnt_range.mean(axis=1), []
    for data.qpos, data.qvel, data.qacc in zip(q, v, a, strict=True):
        mujoco.mj_inverse(model, data)
        torques.append(data.qfrc_inverse + 0.2 * (data.qvel + np.sign(data.qvel)))
    header = ["time", *(f"{quantity}{joint}" for quantity in ("q", "dq", "tau") for joint in range(model.nv))]
    save_table(name, header, times, q, v, torques)


def save_hand(name):
    times, points = reach_and_grasp()[:2]
    header = ["time", *(f"{axis}{landmark}" for landmark in range(21) for axis in "xyz")]
    save_table(name, header, times, points.reshape(len(times), -1), separator="\t")


def save_ppo(name):
    library = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.vec_env import VecNormalize

    from simlab.rl import SimlabVecEnv

    env = VecNormalize(SimlabVecEnv("CableEndReach-v0", 2))
    library.PPO("MlpPolicy", env, n_steps=4, batch_size=8, seed=0).learn(8).save(name)
    env.save("scaling.pkl")


def save_servos(name):
    times = np.arange(0, 6, 0.02)
    commands, positions = (0.4 * np.sin((times[:, None] - lag) * [2, 3]) for lag in (0, 0.08))
    save_table(name, ["time", "q1", "q2", "q_des_1", "q_des_2"], times, positions, commands)


READERS_FILES = {
    "servos.csv": save_servos,
    "cable.npz": lambda name: np.savez(name, **cable_recording(0.006, 0.04, 0, clips=2, seconds=1, links=16)),
    "arm.urdf": lambda name: Path(name).write_text(ARM),
    "robot.xml": lambda name: Path(name).write_bytes(built_in_robot("panda")),
    "log.csv": lambda name: save_log(name, ARM, 1),
    "panda.csv": lambda name: save_log(name, built_in_robot("panda").decode(), 30),
    "run1.csv": lambda name: save_log(name, ARM, 10, seed=1),
    "run2.csv": lambda name: save_log(name, ARM, 10, seed=2),
    "run3.csv": lambda name: save_log(name, ARM, 10, seed=3),
    "take1.tsv": save_hand,
    "model.zip": save_ppo,
}


def parse(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def blocks(page):
    """Each fenced block, with the comment just before it as a dict."""
    return [
        (token, dict(re.findall(r"^<!-- (not run|file): (\S.*) -->$", before.content)))
        for before, token in pairwise(parse(ROOT / page))
        if token.type == "fence"
    ]


def examples(page):
    return [
        block
        for block, comment in blocks(page)
        if "not run" not in comment
        and (block.info == "python" or (block.info == "sh" and re.search(r"(?m)^(\w+=\S* )*simlab ", block.content)))
    ]


def run_commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "simlab", f"give the block of `{line}` a comment that says why it is not run"
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, f"{line}\n{done.output}"


@pytest.mark.parametrize("page", list(filter(examples, PAGES)))
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for block, comment in blocks(page):
        if "file" in comment:
            Path(comment["file"]).write_text(block.content, encoding="utf-8")
    code, names = "".join(block.content for block in examples(page)), {}
    for name, save in READERS_FILES.items():
        if name in code:
            save(name)
    for block in examples(page):
        if block.info == "sh":
            run_commands(block.content)
        else:  # padded, so that a traceback shows the page's own line
            exec(compile("\n" * (block.map[0] + 1) + block.content, ROOT / page, "exec"), names)


def test_the_tests_that_excuse_an_example_exist():
    excuses = " ".join(comment.get("not run", "") for page in PAGES for _, comment in blocks(page))
    named = re.findall(r"tests/\S+\.py", excuses)
    assert named and [name for name in named if not (ROOT / name).is_file()] == []


def links(path):
    for token in (each for outer in parse(path) for each in [outer, *(outer.children or [])]):
        if token.type.startswith("html"):
            yield from re.findall(r'(?:src|href)="([^"]*)"', token.content)
        yield from filter(None, map(token.attrGet, ("href", "src")))


def anchors(path):
    """As GitHub makes them."""
    titles = [token.content for before, token in pairwise(parse(path)) if before.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(path, link):
    target = path.parent / unquote(link.path) if link.path else path
    return target.exists() and (not link.fragment or link.fragment in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_a_pages_links_pictures_and_anchors_resolve(page):
    relative = [link for link in map(urlsplit, links(ROOT / page)) if not link.scheme]
    assert [link.geturl() for link in relative if not resolves(ROOT / page, link)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {urlsplit(link).path for link in links(ROOT / "README.md")} == set()
