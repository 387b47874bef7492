import subprocess
import sys

import pytest

from simlab.errors import BadInput
from simlab.replay import embedded_data, render_replay
from simlab.replay.page import DATA_CLOSES, DATA_OPENS

from .synthetic import plain, trained


def block(text):
    return DATA_OPENS + text + DATA_CLOSES


def test_a_page_gives_back_its_data_and_that_gives_back_the_page():
    run = trained()
    data = embedded_data(run.page())
    assert data == run.data()
    assert render_replay(data) == run.page()


@pytest.mark.parametrize("text", ["</script>", "<!--<script>", block("{}"), "{{ 1 + 1 }}", "é 😀 \u2028 \\u003c \0"])
def test_users_text_survives(text):
    run = plain().with_evidence(task=text, labels=[text], parameters={text: 1.0})
    assert embedded_data(run.page()) == run.data()


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        pytest.param("<p>no data</p>", "not 0", id="none"),
        pytest.param(block("{}") * 2, "not 2", id="two"),
        pytest.param(DATA_OPENS * 100_000, "not 100000", id="many"),
        pytest.param(DATA_OPENS + "{}", "cut short", id="unclosed"),
        pytest.param(block('{"task": "</SCRIPT>"}'), "markup", id="closed early"),
        pytest.param(block("{"), "not valid JSON", id="broken"),
        pytest.param(block('{"time": NaN}'), "NaN", id="nan"),
        pytest.param(block("1" * 100_000), "not valid JSON", id="long number"),
        pytest.param(block("[" * 500_000 + "]" * 500_000), "nested too deeply", id="deep"),
        pytest.param(block("[]"), "JSON object", id="list"),
    ],
)
def test_a_bad_page_is_refused(page, cause):
    with pytest.raises(BadInput, match=cause):
        embedded_data(page)


def test_importing_does_not_load_jinja():
    code = "import sys, simlab.replay; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
