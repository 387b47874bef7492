"""The identification report as a user meets it, in Chromium. The findings are synthetic: they come from formulas."""

from types import SimpleNamespace

import numpy as np
import pytest

from simlab.identification.findings import HELD_OUT, TRAINING, UNUSED, Diagnosis, Fit, Identified
from simlab.identification.report import render_report
from simlab.tuning.evidence import Evidence, Verdict

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def fit(name="sweep.csv", joints=7, samples=1001, seconds=100):
    """Held out from 20% to 30% of its length and from 70% to 80%, and unused for 2% round those."""
    share = np.linspace(0, 1, samples)
    wave = np.sin(seconds * share[:, None] * (0.4 + 0.1 * np.arange(joints))) * 30 / (1 + np.arange(joints))
    distance = np.abs(share % 0.5 - 0.25)
    role = np.select([distance <= 0.05, distance <= 0.07], [HELD_OUT, UNUSED], TRAINING)
    measured = wave + np.random.default_rng(0).normal(0, 0.2, wave.shape)
    return Fit(name, 1.7e9 + seconds * share, measured, wave, 0.8 * wave + 1, role)


def findings(fits=None, passed=True, labels=("The logs are synthetic.",), **changes):
    fits = fits or [fit()]
    count = fits[0].measured.shape[1]
    values = np.arange(1, count + 1)
    parameters = {"mass": values, "com": np.outer(values, [0.01, 0.02, 0.03]), "viscous": values / 10}
    parameters |= {"inertia": np.outer(values, np.arange(1, 7)) / 1000, "coulomb": values / 4}
    parameters |= {"bias": np.where(values > 1, -values / 5, -1e-14), "armature": values / 100}
    evidence = Evidence(
        task="Synthetic arm",
        engine="formula",
        controller="",
        parameters={name: array.tolist() for name, array in parameters.items()},
        passed=passed,
        gates=[Verdict(metric="torque_rmse", unit="N·m", limit=0.5, value=0.2 if passed else 0.75, passed=passed)],
        labels=list(labels),
        summary={},
        episodes=[],
        baseline=[],
        controls={},
        plots=[],
    )
    diagnosis = {
        "joints": [f"joint{number}" for number in values],
        "links": [f"link{number}" for number in values],
        "training": {"torque_rmse": 0.15, "position_rmse": 0.004},
        "held_out": {"torque_rmse": 0.2 if passed else 0.75, "position_rmse": None},
        "joint_rmse": (0.2 / values).tolist(),
        "unexplained_joints": [] if passed else ["joint7"],
        "gravity": (2.524, -0.001, -9.48),
        "as_it_came": {"torque_rmse": 0.5},
        "as_it_came_joint_rmse": (0.5 / values).tolist(),
        "split": "A fifth of the poses were held out.",
        "placements": [0.3, 0.4, 0.2, None, 0.25],
        "pooled_placements": 0.29,
        "coefficients": 14 * count,
        "rank": 10 * count - 1,
        "still_joints": ["joint3"],
        "undetermined": ["link1 mass"],
        "combined": [f"link{number} {part}" for number in values for part in ("com x", "com y")],
        "on_a_bound": ["joint7 armature = 0"],
        "logs": {one.name: "ab" * 32 for one in fits},
    }
    return Identified(evidence, Diagnosis(**diagnosis | changes), fits, "cd" * 32)


@pytest.fixture
def report(show):
    return lambda found, **device: show(SimpleNamespace(page=lambda: render_report(found)), **device)


def cells(page, table, row):
    return page.locator(f"{table} tbody tr").nth(row).locator("td").all_inner_texts()


def numbers(texts):
    return [float(text.replace("−", "-")) for text in texts]


def readings(page, joint, share):
    """The legend's values with the pointer that far along a joint's plot."""
    chart = page.locator("#joints .chart").nth(joint)
    area = chart.locator(".area")
    area.hover(position={"x": share * area.bounding_box()["width"], "y": 40})
    return numbers(chart.locator(".legend b").all_inner_texts())


def test_the_page_shows_the_findings(report):
    page = report(findings())
    assert "Passed" in page.inner_text(".verdict.good")
    assert "synthetic" in page.inner_text(".cautions")
    assert page.locator("#errors strong").all_inner_texts() == ["0.2 N·m", "0.5 N·m"]
    assert page.inner_text("#errors .badge.good") == "60% less error"
    assert page.inner_text("#gates .badge") == "60% margin"
    assert "0.1 N·m" in page.locator("#joints figcaption").nth(1).inner_text()
    judged, reported = cells(page, "#metrics", 0), cells(page, "#metrics", 1)
    assert judged[1:] == ["0.15", "0.2"] and "not judged" not in judged[0]
    assert reported[1:] == ["0.004", "–"] and "rad · not judged" in reported[0]
    assert page.inner_text("#placements").split()[-3:] == ["Pooled", "0.29", "N·m"]
    assert page.inner_text("#gravity dd") == "2.52, 0, -9.48 m/s²"
    assert "69 combinations of the 98" in page.inner_text("#rank")
    assert "joint3" in page.inner_text("#still")
    assert "link1 mass" in page.inner_text("#undetermined")
    assert "joint7 armature = 0" in page.inner_text("#bounds")
    assert "link7 com y" not in page.inner_text("#combined")
    page.click("#combined summary")
    assert "link7 com y" in page.inner_text("#combined")
    link, joint = cells(page, "#links", 1), cells(page, "#joint-coefficients", 1)
    assert (link[0], numbers(link[1:])) == ("link2", [2, 0.02, 0.04, 0.06, 0.002, 0.004, 0.006, 0.008, 0.01, 0.012])
    assert (joint[0], numbers(joint[1:])) == ("joint2", [0.2, 0.5, -0.4, 0.02, 0.1, 0.25])
    assert cells(page, "#joint-coefficients", 0)[3] == "0.0000"
    assert page.inner_text("#split") == "A fifth of the poses were held out." and page.is_hidden("#unexplained")
    assert page.locator("#hashes code").all_inner_texts() == ["ab" * 32, "cd" * 32]
    assert page.is_hidden("#recording")


def test_a_miss_is_plain_and_empty_parts_are_left_out(report):
    empty = {name: [] for name in ("placements", "still_joints", "undetermined", "combined", "on_a_bound")}
    page = report(findings(passed=False, labels=[], pooled_placements=None, **empty))
    assert "Missed" in page.inner_text(".verdict.bad")
    assert page.inner_text("#errors .badge.bad") == "50% more error"
    assert page.inner_text("#gates .badge") == "missed by 50%"
    assert "joint7" in page.inner_text("#unexplained")
    assert page.locator(".cautions, #placements, #still, #undetermined, #combined, #bounds").count() == 0


def test_the_plots_show_each_line_and_mark_what_was_held_out(report):
    ramp = np.linspace(0, 10, 1001)[:, None] * np.arange(1, 8)
    trained = fit("train.csv")._replace(role=np.full(1001, TRAINING))
    page = report(findings([trained, fit()._replace(predicted=ramp, measured=ramp + 1, as_it_came=-ramp)]))
    assert page.input_value("#recording") == "sweep.csv"
    assert readings(page, 1, 0.5) == pytest.approx([10, 11], abs=0.1)
    page.check("#as-it-came")
    assert readings(page, 1, 0.5) == pytest.approx([10, 11, -10], abs=0.1)

    covers = "(path, places) => places.map((x) => path.isPointInFill(new DOMPoint(x, 50)))"
    places = [100, 190, 250, 500, 750]
    assert page.locator("#joints .held-out").first.evaluate(covers, places) == [False, False, True, False, True]
    assert page.locator("#joints .unused").first.evaluate(covers, places) == [False, True, False, False, False]
    assert page.locator("#shares b").all_inner_texts()[0] == "20%"

    page.select_option("#recording", "train.csv (nothing held out)")
    assert page.locator("#shares b").all_inner_texts() == ["0%", "100%", "0%"]


def test_an_hour_opens_zoomed_in_on_held_out_motion(report):
    page = report(findings([fit(joints=2, samples=30_000, seconds=3600)]))

    def window():
        start, _, end = page.inner_text("#shown").split()[:3]
        return float(start), float(end)

    start, end = window()
    assert 720 < start < end < 1080
    page.click("#zoom-in")
    assert np.ptp(window()) == pytest.approx((end - start) / 2, abs=1)
    page.click("#next-held-out")
    assert np.mean(window()) == pytest.approx(2700, abs=1)
    page.fill("#pan", "0.5")
    assert np.mean(window()) == pytest.approx(1800, abs=1)
    page.click("#zoom-all")
    assert window() == (0, 3600)


def test_the_largest_report_is_under_5_mb_and_keeps_a_peak_of_one_sample(report):
    long = fit(joints=30, samples=30_000, seconds=3600)
    long.measured[12_345, 0] = 990
    html = render_report(findings([long._replace(name=f"{number}.csv") for number in range(36)]))
    assert 4e6 < len(html.encode()) < 5e6

    page = report(findings([long]))
    page.click("#zoom-all")
    assert "thinned" in page.inner_text("#shown")
    assert page.locator("#joints .chart").first.locator(".tick.y").last.inner_text() == "1000"


def test_users_text_stays_text_and_fits_a_phone(report):
    text = '</script><img src=x onerror="alert(1)">{{ 7 * 7 }}' + "long" * 20
    names = ("joints", "links", "still_joints", "undetermined", "combined", "on_a_bound", "unexplained_joints")
    lists = {name: [text] for name in names}
    fits = [fit(text, joints=1), fit("__proto__", joints=1)]
    page = report(findings(fits, labels=[text], split=text, **lists), **PHONE, color_scheme="dark")
    assert page.locator("img").count() == 0
    for part in (".cautions", "#recording", "#joints", "#still", "#bounds", "#links", "#joint-coefficients", "#hashes"):
        assert text in page.text_content(part)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
