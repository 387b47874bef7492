"""What all tests share. A test may skip for a user who lacks something, but never in CI."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from simlab.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or onnxruntime would report its use to its makers

ROOT = Path(__file__).parents[1]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
FIREFOX = {
    "network.dns.disabled": True,  # besides the updates and telemetry, which its client turns off
    "ui.prefersReducedMotion": 1,
    "webgl.force-enabled": True,
}
DESKTOP = {"viewport": {"width": 1280, "height": 900}, "reduced_motion": "reduce"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and "CI" in os.environ:
        report.outcome = "failed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped and "CI" in os.environ:
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True, scope="session")
def sessions_state_folder(tmp_path_factory):
    """For the servers that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", f"{tmp_path}-state")  # beside the folder that a test serves
    for name in ("RUNTIME_CONFIG", "POLICY_PATH", "AUDIT_PATH"):
        monkeypatch.delenv(f"NEWTON_MCP_{name}", raising=False)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    """Other people's recordings and models, which lie beside the checkout and are never copied into it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"needs the recordings in {folder}")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Runs `simlab` in a process of its own, and checks its exit status. With --json, returns what it printed."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "simlab", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, done.stderr + done.stdout
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout) if "--json" in arguments and done.stdout else done

    return run


@pytest.fixture
def call(monkeypatch):
    """Like `cli`, but in this process, which is quicker. Text is split at spaces."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*parts, status=0):
        arguments = [word for part in parts for word in (part.split(" ") if isinstance(part, str) else [str(part)])]
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments and done.stdout else done

    return run


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on the PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def screen():
    """A virtual one, as the DISPLAY."""
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1300x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


@pytest.fixture(scope="module")
def firefox(screen, tmp_path_factory):
    """Driven by Mozilla's own client. It has a screen, since it gives no WebGL without one."""
    marionette = pytest.importorskip("marionette_driver.marionette")
    folder = tmp_path_factory.mktemp("firefox")
    client = marionette.Marionette(
        app_args=["--width", "1000", "--height", "800"],
        bin=program("firefox-esr", "firefox"),
        app="fxdesktop",
        port=0,
        prefs=FIREFOX,
        gecko_log=str(folder / "log"),
    )
    client.start_session()
    yield client
    client.quit()
    client.cleanup()
    client.instance.profile = None  # which would otherwise fail to remove itself as Python ends


@pytest.fixture
def show(browser, tmp_path):
    """Opens `run.page()` in a real Chromium. A page that logs an error or makes a request fails its test.

    With reduced motion, the default here, a replay starts paused.
    """
    pages, faults = [], []

    def open_replay(run, **device):
        file = tmp_path / f"replay-{len(pages)}.html"
        file.write_text(run.page(), encoding="utf-8")
        page = browser.new_page(**DESKTOP | device)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url != file.as_uri() and faults.append(request.url))
        page.goto(file.as_uri())
        pages.append(page)
        return page

    yield open_replay
    for page in pages:
        page.close()
    assert faults == []
