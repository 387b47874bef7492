"""What a user does in a page, with one interface for Chromium and Firefox. Both send real input events."""

import base64
import io

import numpy as np
from PIL import Image

PHONE, DESKTOP = (450, 740), (1000, 800)


class Tab:
    """A page opens without WebGL unless it asks for it: all but the 3D view must work so, and it is quicker."""

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map((node) => node.innerText.trim())")

    def text(self, selector):
        return self.texts(selector)[0]

    def focus(self):
        return self.run("document.activeElement.id")

    def time(self):
        return float(self.text("#time").split()[0])

    def box(self, selector):
        return self.run(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def view(self):
        """Red, green, blue and opacity."""
        png = base64.b64decode(self.run("view.toDataURL()").partition(",")[2])
        return np.asarray(Image.open(io.BytesIO(png))).astype(int)


class ChromiumTab(Tab):
    def __init__(self, browser):
        self.page = browser.new_page(reduced_motion="reduce", has_touch=True)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.add_init_script("if (!location.search) HTMLCanvasElement.prototype.getContext = () => null")

    def open(self, file, size=DESKTOP, webgl=False):
        self.page.set_viewport_size({"width": size[0], "height": size[1]})
        self.page.goto("about:blank")
        self.page.goto(file.as_uri() + "?webgl" * webgl)

    def run(self, expression):
        return self.page.evaluate(expression)

    def click(self, selector):
        self.page.locator(selector).first.click()

    def choose(self, menu, index):
        self.page.select_option(menu, index=index)

    def press(self, selector, key):
        self.page.locator(selector).first.press(key)

    def swipe(self, points):
        screen = self.page.context.new_cdp_session(self.page)
        for step, (x, y) in enumerate(points):
            touch = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            screen.send("Input.dispatchTouchEvent", touch)
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def leave_and_return(self, other):
        self.page.goto(other.as_uri())
        self.page.go_back()

    def close(self):
        self.page.close()
        assert self.errors == []


class FirefoxTab(Tab):
    KEYS = {"Enter": "\ue007", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}

    def __init__(self, client):
        self.client, self.size = client, DESKTOP

    def open(self, file, size=DESKTOP, webgl=False):
        self.client.navigate("about:blank")
        if size != self.size:  # which takes seconds, with no window manager
            self.client.set_window_rect(width=size[0], height=size[1])
        self.size = size
        self.client.set_pref("webgl.disabled", not webgl)
        self.client.navigate(file.as_uri())

    def run(self, expression):
        return self.client.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self.client.find_element("css selector", selector).click()

    def choose(self, menu, index):
        self.client.find_elements("css selector", f"{menu} option")[index].click()

    def press(self, selector, key):
        self.run(f"document.querySelector({selector!r}).focus()")
        self.client.actions.sequence("key", "keys").send_keys(self.KEYS.get(key, key)).perform()

    def swipe(self, points):
        finger = self.client.actions.sequence("pointer", "finger", {"pointerType": "touch"})
        finger.pointer_move(*map(int, points[0])).pointer_down()
        for point in points[1:]:
            finger.pointer_move(*map(int, point), duration=30)
        finger.pointer_up().perform()

    def leave_and_return(self, other):
        self.client.navigate(other.as_uri())
        self.client.go_back()

    def close(self):
        self.client.navigate("about:blank")
