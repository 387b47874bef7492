"""Makes the manual's pictures again, and any released pack that is missing. A released pack stays as it is.

Run it with `make release`; it needs Chromium. With the argument `tasks` or `pages`, it makes only those pictures.
"""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import simlab
from simlab.identification.arm import arm_of, as_it_came
from simlab.identification.regressor import regressor
from simlab.identification.synthetic import excitation
from simlab.physics.camera import Camera, framing, render
from simlab.physics.robots.loading import built_in_robot
from simlab.tuning.traces import Trace
from simlab.workflows.result import Result

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "replay"
RELEASED = {"CableEndReach-v0": "cable", "PandaTracking-v0": "panda", "CableShape-v0": "cable-shape"}
PICTURED = {
    "CableEndReach-v0": 0.25,
    "PandaTracking-v0": 1.0,
    "AllegroTracking-v0": 1.0,
    "HugTracking-v0": 0.35,
    "PandaCalibration-v0": 0.4,
    "CableThread-v0": 1.0,
    "PandaCableThread-v0": 1.0,
    "CableRoute-v0": 1.0,
    "CableShape-v0": 0.1,
    "CableWhip-v0": 0.9,
}
"""How far into the first held-out success each picture is taken."""
SEEK = "(all, share) => all.forEach(one => { one.value = one.max * share; one.dispatchEvent(new Event('input')); })"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


def drawn(result: Result, trace: Trace, frame: int, camera: Camera | None = None) -> Image.Image:
    shapes = {name: frames for name, frames in trace.items() if name.startswith("scene/")}
    scene = {tuple(name.split("/")[1:]): np.float64(frames[frame]) for name, frames in shapes.items()}
    geoms = result.skill.problem.figure and result.skill.problem.figure.geoms
    return Image.fromarray(render(scene, camera or framing(scene, geoms), geoms))


def successes(result: Result) -> list[Trace]:
    traces = result.traces["result"]
    return [traces[one.seed] for one in result.episodes if one.reason == "success" and one.seed in traces]


def picture(result: Result, share: float) -> Image.Image:
    trace = successes(result)[0]
    return drawn(result, trace, round(share * (len(trace["time"]) - 1)))


def animate(result: Result, file: Path) -> None:
    """The first five held-out successes, in real time, with a pause after each."""
    camera = Camera(eye=(0.1, -0.85, 0.75), target=(0, 0, 0), fov_y=27, width=640, height=360, ground=-0.12)
    frames, milliseconds = [], []
    for trace in successes(result)[:5]:
        frames += [drawn(result, trace, frame, camera) for frame in range(len(trace["time"]))]
        milliseconds += [*np.diff(1000 * trace["time"]).round().tolist(), 500]
    palette = frames[0].quantize(255)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(file, save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=True)


def synthetic_report(folder: Path) -> Path:
    robot, times = arm_of(built_in_robot("panda"), None), np.arange(3000) / 100
    states, known = excitation(robot, times, seed=0), as_it_came(robot)
    truth = known._replace(mass=1.1 * known.mass, coulomb=np.full(7, 0.3))
    torques = regressor(robot, "mujoco", np.eye(7), states) @ truth.linear()
    torques += np.random.default_rng(0).normal(0, 0.2, torques.shape)
    np.savez(folder / "synthetic.npz", times=times, positions=states.position, torques=torques)
    return simlab.identify(folder / "synthetic.npz", "panda").save(folder / "out") / "report.html"


def screenshot(page_file: Path, image_file: Path, share: float = 0.2, keys: Sequence[str] = ()) -> None:
    """Of the top of a page, this far into its first episode. With `keys` that move the view, of its player alone."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
        page.goto(page_file.as_uri())
        slider = page.locator("input[type=range]")
        slider.evaluate_all(SEEK, share)
        for key in keys:
            page.locator("#stage canvas").press(key)
        page.wait_for_timeout(300)
        (page.locator("#player") if keys else page).screenshot(path=image_file)


def tasks() -> None:
    for task in PICTURED | RELEASED:
        result = simlab.train(task, eval_seeds="200-203" if task == "PandaTracking-v0" else None)  # to keep it small
        if task in PICTURED:
            picture(result, PICTURED[task]).save(PICTURES / f"{task}.png", optimize=True)
        if (name := RELEASED.get(task)) and not (ROOT / "packs" / f"{name}.zip").exists():
            (ROOT / "packs" / f"{name}.zip").write_bytes(result.files["skill-pack.zip"])
            if result.skill.spec.controller != "mlp":
                (ROOT / "controllers" / f"{name}.json").write_bytes(result.files["policy.json"])
        if task == "CableShape-v0":
            animate(result, PICTURES / "cable-shape.gif")


def pages() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simlab.train(output=folder / "reach")
        screenshot(folder / "reach/replay.html", PICTURES / "cable.png")
        screenshot(synthetic_report(folder), PICTURES / "report.png")

        made = simlab.make_recording(folder / "synthetic-cable.csv")  # the tutorial's steps
        simlab.calibrate_cable(made["files"]["recording"], mass=made["mass"], held=made["held"], output=folder / "fit")
        screenshot(folder / "fit/report.html", PICTURES / "calibration.png", 0.5, ["+", "+"])
        simlab.train("CableThread-v0", material=str(folder / "fit/material.json"), output=folder / "thread")
        screenshot(folder / "thread/replay.html", PICTURES / "thread.png", 1, ["ArrowLeft"] * 4 + ["+"] * 3)


for part in sys.argv[1:] or ["tasks", "pages"]:
    {"tasks": tasks, "pages": pages}[part]()
