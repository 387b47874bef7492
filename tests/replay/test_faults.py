"""A page leads to what went wrong, in Chromium and in Firefox."""

import json
import re
from functools import cache

import numpy as np
import pytest

import simlab
from simlab.tuning.evidence import PairedDifference, Summary, Wording

from .synthetic import hand, plain, trained
from .tabs import PHONE, ChromiumTab, FirefoxTab

ARM = """<mujoco><asset><mesh name="wedge" vertex="0 0 0  0.5 0 0  0 0.2 0  0 0 0.2"/></asset>
<worldbody><body pos="0 0 1">
<joint name="swing" axis="0 1 0"/><geom type="mesh" mesh="wedge" rgba="1 0 0 1"/></body></worldbody></mujoco>"""


class Pages:
    """Each is made once, and gives its file and its result."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "arm.xml").write_text(ARM)
        self.elsewhere = self.saved("elsewhere", "<p>Another page</p>")

    def saved(self, name, html):
        (file := self.folder / f"{name}.html").write_bytes(html if isinstance(html, bytes) else html.encode())
        return file

    def flailing(self):
        result = simlab.evaluate(task="CableEndReachHard-v0", controller="random_actions", seeds="0-59", horizon=1)
        return self.saved("flailing", result.files["replay.html"]), result

    def missing(self):
        result = simlab.evaluate(task="JointTracking-v0", model=self.folder / "arm.xml", rmse=1e-4, horizon=0.6)
        return self.saved("missing", result.files["replay.html"]), result

    def qualified(self):
        result = simlab.qualify(seeds=0, eval_seeds=200, horizon=0.4, dwell=0, output=self.folder / "qualified")
        return result.folder / "replay.html", result

    def identified(self):
        times = np.r_[0:20:0.04, 30:50:0.04]
        for name, rate in {"first": 1.0, "second": 1.3}.items():
            angle = np.sin(rate * times)[:, None]
            torque = -0.25 * rate**2 * angle - 7 * np.cos(angle)
            np.savez(self.folder / f"{name}.npz", times=times, positions=angle, torques=torque)
        result = simlab.identify([self.folder / "first.npz", self.folder / "second.npz"], self.folder / "arm.xml")
        return self.saved("pack", result.pack.members["replay.html"]), self.saved("report", result.files["report.html"])

    def long_hand(self):
        """Synthetic: 30 s with one joint's error far off in a single frame."""
        run = trained(hand, episodes=1, frames=1501)
        run.traces["result"][200]["signal/error"][1120, 9] = 0.3
        return self.saved("hand", run.page())


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    made = Pages(tmp_path_factory.mktemp("pages"))
    for name in ("flailing", "missing", "qualified", "identified", "long_hand"):
        setattr(made, name, cache(getattr(made, name)))
    return made


@pytest.fixture(scope="module", params=["browser", "firefox"], ids=["chromium", "firefox"])
def tab(request):
    tab = {"browser": ChromiumTab, "firefox": FirefoxTab}[request.param](request.getfixturevalue(request.param))
    yield tab
    tab.close()


def title(tab, name):
    """The selector of a column's title."""
    index = next(at for at, text in enumerate(tab.texts("#episodes th")) if text.startswith(name))
    return f"#episodes th:nth-child({index + 1}) button"


def test_the_worst_by_any_column_or_reason_is_found_and_played(tab, pages):
    file, result = pages.flailing()
    tab.open(file)
    for metric in ("distance", "effort"):
        tab.click(title(tab, metric))
        tab.click("#episodes tbody td:nth-child(3)")
        worst = max(result.episodes, key=lambda episode: episode.metrics[metric])
        assert tab.run("episode.value") == tab.text("#episodes td") == str(worst.seed)
    tab.click(title(tab, "effort"))
    assert tab.text("#episodes td") == str(min(result.episodes, key=lambda one: one.metrics["effort"]).seed)

    touched = [one for one in result.episodes if one.reason == "self_contact"]
    tab.choose("#filter", tab.run("[...filter.options].findIndex((one) => one.text.startsWith('self_contact'))"))
    assert set(tab.texts("#episodes .badge")) == {"self_contact"}
    assert f"self_contact ({len(touched)})" == tab.run("filter.value")
    tab.click("#play-worst")
    assert tab.run("episode.value") == str(max(touched, key=lambda one: one.time).seed)


def test_the_page_of_a_qualification_has_its_verdict_and_checks(tab, pages):
    file, result = pages.qualified()
    tab.open(file)
    assert result.evidence.passed and not result.passed
    assert tab.text("#verdict.bad strong") == "Not passed"
    missed = [check["metric"] for check in result.facts["checks"] if not check["passed"]]
    assert [text.splitlines()[0] for text in tab.texts("#checks .gate.bad")] == missed
    assert len(tab.texts("#checks .gate")) == len(result.facts["checks"])
    assert tab.text("#digest") == json.loads((result.folder / "run.json").read_text())["evidence_sha256"]


def test_after_back_the_menus_and_the_view_agree(tab, pages):
    def state(*shown):
        menus = tab.run("[...document.querySelectorAll('select')].map((menu) => menu.value)")
        return menus, [tab.texts(selector) for selector in shown]

    tab.open(pages.flailing()[0])
    replay = "#plots figcaption", "#ending", "#episodes td:first-child"
    first = state(*replay)
    tab.choose("#episode", 3)
    tab.choose("#filter", 4)
    chosen = state(*replay)
    tab.leave_and_return(pages.elsewhere)
    assert first[1][0] != chosen[1][0] and state(*replay) == chosen

    tab.open(pages.identified()[1])
    lines = "document.querySelector('#joints .area > svg:not(.bands)').innerHTML"
    first = tab.run(lines)
    tab.choose("#recording", 1)
    tab.click("#as-it-came")
    chosen = state(), tab.run(lines)
    tab.leave_and_return(pages.elsewhere)
    assert first != chosen[1] and (state(), tab.run(lines)) == chosen


def test_the_worst_joint_and_moment_are_marked_and_survive_thinning(tab, pages):
    tab.open(pages.long_hand())
    assert tab.text(".crowded .peak") == "Peak: ring_1, 0.3 rad at 22.4 s"
    assert tab.texts(".crowded button.flagged") == ["ring_1"]
    assert tab.run("document.querySelector('.crowded path').getAttribute('d').split('L').length") < 1501
    tab.click(".crowded .peak")
    assert (tab.time(), tab.texts(".crowded b")[9]) == (22.4, "0.3")
    ring, cursor = tab.box(".crowded .flag"), tab.box(".crowded .cursor")
    assert ring["x"] + ring["width"] / 2 == pytest.approx(cursor["x"], abs=1.5)

    opacities = (
        "[...document.querySelectorAll('.crowded path')].filter((one) => getComputedStyle(one).opacity > 0.5).length"
    )
    tab.click(".crowded li:nth-child(3) button")
    assert tab.run(opacities) == 1
    tab.click(".crowded li:nth-child(3) button")
    assert tab.run(opacities) == 16


def test_an_arrow_key_moves_one_frame(tab, pages):
    tab.open(pages.flailing()[0])
    times = []
    for key in ["ArrowRight", "ArrowRight", ".", "ArrowLeft"]:
        tab.press("#scrubber", key)
        times.append(tab.time())
    assert times == [0.02, 0.04, 0.06, 0.04]


def test_an_ending_has_its_cause_its_cell_and_its_place(tab, pages):
    file, result = pages.missing()
    tab.open(file)
    rmse = max(episode.metrics["rmse"] for episode in result.episodes)
    assert f"Its rmse is {rmse:.4g} rad, over the limit of 0.0001 rad." in tab.text("#ending")
    assert tab.texts("#episodes tbody tr:first-child mark")[0] == f"{rmse:.3g}"

    tab.open(pages.saved("numerical", trained().page()))
    assert re.search(r"broke down.*shorter timestep", tab.text("#ending"))

    file, result = pages.flailing()
    tab.open(file, webgl=True)
    tab.choose("#episode", tab.run("[...episode.options].findIndex((one) => one.text.endsWith('self_contact'))"))
    place = re.search(r"touched itself at .* is at \((.*)\) m", tab.text("#ending"))[1].replace("−", "-")
    links = result.traces["result"][int(tab.run("episode.value"))]["scene/body/capsules"][-1]
    along = np.linspace(links[:, :3], links[:, 3:6], 20)
    near = np.flatnonzero(np.linalg.norm(along - np.array(place.split(", "), float), axis=-1).min(axis=0) < 0.008)
    assert np.ptp(near) > 1  # two links that are not neighbours

    def red():
        view = tab.view()
        return np.sum((view[..., 0] > 100) & (view[..., 1] < 35) & (view[..., 3] == 255))

    assert red() == 0
    tab.run("(scrubber.value = 1, scrubber.dispatchEvent(new Event('input')))")
    assert red() > 10


def test_the_focus_follows(tab, pages):
    tab.open(pages.flailing()[0])
    tab.press("#episodes tbody tr:nth-child(2) button", "Enter")
    assert (tab.focus(), tab.run("episode.selectedIndex")) == ("scrubber", 1)
    assert "needs WebGL" in tab.text("#no-webgl:not([hidden])")
    tab.press(title(tab, "Time"), "Enter")
    assert tab.run("document.activeElement.textContent").startswith("Time")
    tab.click("#next-page")
    tab.press("#previous-page", "Enter")
    assert tab.focus() == "next-page"

    tab.open(pages.identified()[1])
    tab.click("#zoom-in")
    tab.press("#zoom-all", "Enter")
    assert tab.run("document.getElementById('zoom-all').disabled") and tab.focus() == "zoom-in"


def test_the_replay_of_an_identification_agrees_with_its_report(tab, pages):
    replay, report = pages.identified()
    tab.open(report)
    length = float(tab.text("#shown").split()[-2])
    tab.open(replay)
    assert tab.texts("#episodes td:first-child") == ["first.npz", "second.npz"]
    assert float(tab.text("#time").split()[2]) == float(tab.text("#episodes td:nth-child(3)")) == length == 49.96
    assert "Mean time" not in tab.text("#summary") and "placeholder arm" in tab.text("#summary")
    paths = tab.run("[...document.querySelectorAll('#plots path')].map((path) => path.getAttribute('d'))")
    assert paths and not any("L" in path for path in paths)
    times = [length * float(x) / 1000 for x in re.findall(r"M([\d.]+)", paths[0])]
    assert not any(20 < time < 30 for time in times) and max(times) > 45


def test_the_summary_reads_plainly(tab, pages):
    figures = {"mean_time": 0.436, "time_interval": (-0.209, 1.08), "mean_cost": 0.5}
    summary = Summary(episodes=1000, successes=997, success_interval=(0.991, 0.9996), **figures)
    paired = {"only_result_succeeds": 997, "only_rival_succeeds": 0, "cost_difference": -0.25, "cost_interval": None}
    comparison = PairedDifference(success_difference=0.997, success_interval=(0.991, 0.9996), **paired)
    run = trained(episodes=1, traced=0).with_evidence(
        summary={"result": summary}, comparisons={"baseline": comparison}, wording=Wording(units={"cost": "s"})
    )
    gate = run.evidence.gates[1].model_copy(update={"value": 0.003 * 0.025})
    tab.open(pages.saved("summary", run.with_evidence(gates=[gate]).page()))
    text = tab.text("#summary")
    assert all(part in text for part in ("99.1% to 99.96%", "0.0993 s to 1.91 s", "0.5 s", "+99.7", "−0.25 s"))
    assert "result minus baseline" in text and tab.text("#gates .badge") == "99.7% margin"
    assert re.fullmatch(r"final_distance\s*m", tab.text(title(tab, "final_distance")))


def test_the_view_has_a_models_own_colour_with_true_depth_and_shadows(tab, pages):
    tab.open(pages.missing()[0], webgl=True)
    red, green, blue, opacity = np.moveaxis(tab.view(), -1, 0)
    assert np.mean((opacity == 255) & (red > 100) & (green < 60) & (blue < 60)) > 0.01

    def through_a_slab(seed, frames, settles):
        """A ball pokes through a slab, which a painter of whole shapes cannot show."""
        shapes = {"fixture/boxes": [0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0.01], "body/spheres": [0, 0, height, 0.3]}
        arrays = {f"scene/{name}": np.tile(numbers, (frames, 1, 1)) * 1.0 for name, numbers in shapes.items()}
        return {"time": 0.02 * np.arange(frames), **arrays}

    seen = {}
    for height in (-0.1, 0.32):
        tab.open(pages.saved("slab", plain(through_a_slab).page()), webgl=True)
        red, _, blue, opacity = np.moveaxis(tab.view(), -1, 0)
        slab = (opacity == 255) & (blue - red < 40)
        seen[height] = np.sum((opacity == 255) & (blue - red > 80)), np.sum(slab & (red < np.median(red[slab]) - 25))
    assert 0.1 * seen[0.32][0] < seen[-0.1][0] < 0.6 * seen[0.32][0]
    assert seen[0.32][1] > 0.02 * seen[0.32][0]


def test_on_a_phone_a_row_leads_to_the_view_and_a_plot_scrolls(tab, pages):
    tab.open(pages.flailing()[0], PHONE, webgl=True)
    tab.run("document.querySelector('#episodes tbody tr:nth-child(2)').scrollIntoView()")
    row = tab.box("#episodes tbody tr:nth-child(2) td")
    tab.swipe([(row["x"] + 10, row["y"] + 10)])
    if isinstance(tab, FirefoxTab):  # whose desktop build makes no click of a driven touch
        tab.click("#episodes tbody tr:nth-child(2) td")
    tab.run("new Promise((done) => setTimeout(done, 100))")
    assert tab.focus() == "view"
    assert tab.box("#view")["top"] >= 0 and tab.box("#transport")["bottom"] <= tab.run("innerHeight")

    tab.run("document.querySelector('#plots .area').scrollIntoView({ block: 'center' })")
    area, scrolled = tab.box("#plots .area"), tab.run("scrollY")
    x, y = area["x"] + area["width"] / 2, area["y"] + 60
    tab.swipe([(x + step / 4, y - 8 * step) for step in range(8)])
    assert tab.time() == 0
    assert tab.run("scrollY") > scrolled or isinstance(tab, FirefoxTab)
    y = tab.box("#plots .area")["y"] + 40
    tab.swipe([(x + 10 * step, y) for step in range(5)])
    assert tab.time() > 0.4
