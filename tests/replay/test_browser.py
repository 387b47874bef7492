"""The replay as a user meets it, in Chromium."""

from dataclasses import replace

import pytest

from simlab.envs.plots import Plot
from simlab.tuning.evidence import Round, Verdict

from .synthetic import DIGEST, cable, episode, hand, plain, signals_only, trained

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def picture(page):
    settle(page)
    return hash(page.locator("#view").evaluate("canvas => canvas.toDataURL()"))


def scrub(page, share):
    page.fill("#scrubber", f"{share:g}")


def centre_of(page, selector):
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_page_shows_its_evidence(show):
    page = show(trained(signals_only))
    assert page.inner_text("#headline") == "8 of 10 succeeded · baseline 0 of 10"
    assert page.inner_text("#digest") == DIGEST
    assert "synthetic" in page.inner_text(".cautions")
    assert "1 timeout, 1 numerical" in page.inner_text("#summary")
    assert "no force" in page.inner_text("#summary")
    assert page.locator("#gates .badge").all_inner_texts() == ["met", "40% margin", "missed by 25%", "undefined"]
    assert "12.346" in page.inner_text("#parameters")
    assert "8 × 12 values" in page.inner_text("#parameters")
    assert "log scale" in page.inner_text("#training")
    assert page.is_hidden("#kept")
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none';")


def test_mouse_and_keyboard_move_the_camera(show):
    page = show(trained(episodes=1))
    pictures = [picture(page)]
    x, y = centre_of(page, "#view")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y + 20)
    page.mouse.up()
    pictures.append(picture(page))
    page.mouse.wheel(0, -300)
    pictures.append(picture(page))
    for key in ["ArrowLeft", "ArrowUp", "+"]:
        page.keyboard.press(key)
        pictures.append(picture(page))
    assert len(set(pictures)) == len(pictures)
    page.click("#reset-view")
    assert picture(page) == pictures[0]


def test_a_drag_and_a_pinch_move_the_camera(show):
    page = show(trained(episodes=1), **PHONE)
    x, y = centre_of(page, "#view")
    screen = page.context.new_cdp_session(page)
    for fingers in ([1], [-1, 1]):
        before = picture(page)
        for kind, spread in [("touchStart", 20), ("touchMove", 50), ("touchMove", 80)]:
            points = [{"x": x + side * spread, "y": y} for side in fingers]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        assert picture(page) != before
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert page.evaluate("visualViewport.scale") == 1


def test_everything_follows_the_scrubber_and_the_ghost_can_be_switched_off(show):
    run = trained(episodes=1)
    page = show(run)
    before = picture(page)
    scrub(page, 0.25)
    distances = [f"{run.traces[whose][200]['signal/distance'][50, 0]:.3g}" for whose in ("result", "baseline")]
    assert picture(page) != before
    assert page.inner_text("#time") == "1.00 / 4.00 s"
    assert page.locator("#plots .chart").first.locator("b").all_inner_texts() == [*distances, "0.025"]
    assert (page.inner_text("#status"), page.inner_text("#dwell span")) == ("running", "0%")
    scrub(page, 1)
    assert (page.inner_text("#status"), page.inner_text("#dwell span")) == ("success", "100%")
    assert page.inner_text("#baseline-status") == "timeout"
    page.mouse.click(*centre_of(page, "#plots .area >> nth=0"))
    assert float(page.input_value("#scrubber")) == pytest.approx(0.5, abs=0.01)

    before = picture(page)
    assert "baseline" in page.inner_text("#roles")
    assert page.locator("#plots path.dashed").count() == 2
    page.uncheck("#ghost")
    assert picture(page) != before
    assert "baseline" not in page.inner_text("#roles")
    assert page.locator("#plots path.dashed").count() == 0


def test_play_pause_and_speed(show):
    page = show(trained(signals_only, episodes=1))  # a view in software would take seconds for these frames
    page.clock.install(time=0)
    page.clock.pause_at(60)

    def seconds_after(milliseconds):
        page.clock.run_for(milliseconds)
        return float(page.inner_text("#time").split()[0])

    page.click("#play")
    assert seconds_after(500) == pytest.approx(0.5, abs=0.05)
    page.select_option("#speed", "4")
    assert seconds_after(250) == pytest.approx(1.5, abs=0.15)
    page.press("#scrubber", " ")
    assert seconds_after(0) == seconds_after(500)
    page.press("#scrubber", " ")
    assert seconds_after(1000) == 4
    assert page.get_attribute("#play", "aria-label") == "Play"


def test_a_brief_episode_plays_by_itself_in_slow_motion(show):
    page = show(trained(signals_only, episodes=1, frames=15), reduced_motion="no-preference")
    assert page.input_value("#speed") == "0.1"
    page.wait_for_selector("#status .good")
    assert float(page.input_value("#scrubber")) > 0


def test_failed_episodes_play_from_the_table_and_the_menu(show):
    page = show(trained())
    page.select_option("#episode", "200")
    before = picture(page)
    page.click("tr[data-seed='207']")
    assert (page.input_value("#episode"), page.inner_text("#status")) == ("207", "numerical")
    assert page.locator("tr[aria-current='true'] .numeric").all_inner_texts() == ["0", *["–"] * 3]
    assert picture(page) != before
    page.uncheck("#ghost")
    assert page.inner_text("#time") == "0.00 / 0.00 s"
    page.select_option("#episode", "203")
    scrub(page, 1)
    assert page.inner_text("#status") == "timeout"


def test_a_blow_up_leaves_the_earlier_frames_in_view(show):
    run = plain()
    run.traces["result"][200]["scene/body/capsules"][-1, 10:, :6] = 1e300
    run.traces["result"][200]["signal/speed"][-1] = 1e300
    page = show(run)
    assert page.inner_text("#caption") == show(plain()).inner_text("#caption")
    scrub(page, 1)
    assert "1e30" in page.inner_text("#plots")


def test_ten_thousand_episodes_come_a_page_at_a_time(show):
    page = show(trained(signals_only, episodes=10_000, traced=4))
    assert "can play 4 of 10,000 episodes" in page.inner_text("#kept")
    page.click("#next-page")
    assert page.inner_text("#page-range") == "13–24 of 10,000"
    seeds = page.locator("#episodes td:first-child")
    page.select_option("#filter", "failed")
    assert seeds.all_inner_texts() == ["207", "203"]
    page.select_option("#filter", "all")
    page.fill("#find", "10199")
    assert seeds.all_inner_texts() == ["10199"]


def test_a_hand_has_a_line_for_each_joint_and_says_that_it_was_thinned(show):
    page = show(trained(hand, episodes=1))
    joints = page.locator(".chart", has_text="Joint error")
    assert (joints.locator("path").count(), joints.locator("path.dashed").count()) == (16, 0)
    assert "of 151 frames" in page.inner_text("#caption")
    assert "reference" in page.inner_text("#roles")


def test_what_a_run_lacks_is_hidden(show):
    page = show(plain(signals_only))
    parts = ["#plots", "#stage", "#dwell", "#compare", "#gates", "#training", "#parameters", ".cautions"]
    assert [part for part in parts if page.is_visible(part)] == ["#plots"]
    page = show(replace(plain(), traces={}))
    assert page.is_hidden("#player")
    assert "no episode to play" in page.inner_text("#kept")


@pytest.mark.parametrize("costs", [[], [0.0], [2.0, 2.0], [-3.0, -3.0], [1e9, 1.0, 0.0, -50.0], [1e300, 1e-300]])
def test_any_training_curve_fits_its_chart(show, costs):
    run = trained(episodes=1, traced=0)
    rounds = [Round(candidates=at + 1, best_cost=cost, median_cost=cost) for at, cost in enumerate(costs)]
    page = show(replace(run, record=run.record.model_copy(update={"rounds": rounds})))
    heights = page.locator("#training .dot").evaluate_all("dots => dots.map(dot => parseFloat(dot.style.bottom))")
    assert [0 <= height <= 100 for height in heights] == [True, True] * bool(costs)


def test_users_text_stays_text(show):
    text = "</script><!--<script><i id='markup'>\"&amp;"
    run = plain(signals_only).with_evidence(
        task=text,
        engine=text,
        controller=text,
        labels=[text],
        parameters={text: 1.0, "__proto__": 2.0},
        gates=[Verdict(metric=text, unit=text, limit=1, value=0.5, passed=True)],
        episodes=[episode(200, text, 1.0), episode(2**63 - 1, "success", 1.0)],
        plots=[Plot(signal="speed", title=text, unit=text, series=(text,))],
    )
    page = show(run)
    assert page.locator("#markup").count() == 0
    for place in ["title", "h1", ".facts", ".cautions", "#parameters", "#gates", "#episodes", "#episode", "#plots"]:
        assert text in page.text_content(place)
    assert "__proto__" in page.inner_text("#parameters")
    assert str(2**63 - 1) in page.inner_text("#episodes")


@pytest.mark.parametrize("motion", [cable, hand, signals_only])
def test_a_phone_needs_no_sideways_scrolling(show, motion):
    page = show(trained(motion).with_evidence(task="Long" * 30), **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("player.scrollWidth <= player.clientWidth")


def test_the_view_is_repainted_in_dark_mode_and_after_the_browser_took_its_context_away(show):
    page = show(plain())
    light = picture(page)
    page.emulate_media(color_scheme="dark")
    before = picture(page)
    assert before != light
    page.evaluate("""new Promise((done) => {
        const context = view.getContext("webgl2").getExtension("WEBGL_lose_context");
        view.addEventListener("webglcontextlost", () => setTimeout(() => context.restoreContext()));
        view.addEventListener("webglcontextrestored", done);
        context.loseContext();
    })""")
    assert picture(page) == before
