"""A calibration's report, in a real browser."""

from types import SimpleNamespace

import pytest


@pytest.mark.parametrize(("fixture", "plots"), [("servo_result", 4), ("cable_result", 4)])
def test_the_report_plays_and_plots_both_motions_and_lists_every_interval(request, show, fixture, plots):
    result = request.getfixturevalue(fixture)
    page = show(SimpleNamespace(page=result.files["report.html"].decode))
    page.wait_for_selector("#plots .chart")
    assert page.locator("#plots .chart").count() == plots and "measured" in page.inner_text("#plots")
    assert "reference" in page.inner_text("#roles").lower()
    assert page.locator("#estimates tbody tr").count() == len(result.facts["estimates"])
    assert f"{result.facts['as_it_came']['position_mae']:.4g}" in page.inner_text("#errors")
    assert set(" ".join(result.facts["undetermined"]).split()) <= set(
        page.inner_text("#undetermined").replace(",", "").split()
    )
