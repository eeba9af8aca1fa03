"""A headless browser, and the viewer's page in it as a user meets it."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness import ROOT, jitlens, tool

PROGRAMS = {"chromium": "chromium", "firefox": "firefox-esr"}
ROW_HEIGHT = 19  # of the flame graph


class _Method:
    def __init__(self, browser, path):
        self._browser, self._path = browser, path

    def __getattr__(self, name):
        return _Method(self._browser, [*self._path, name])

    def __call__(self, *args):
        return self._browser.call(self._path, args)


class Browser:
    """`page` has the methods of Playwright's Page. An error in the page fails the next call."""

    def __init__(self, kind="chromium"):
        driver = ROOT / "tests" / "browser" / "driver.js"
        self._driver = subprocess.Popen(
            ["node", driver, tool("npm"), kind, shutil.which(PROGRAMS[kind])],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.patience = 90  # seconds for each call
        self.page = _Method(self, [])
        self._tab_options = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._driver.communicate(timeout=60)

    def call(self, path, args):
        request = {"path": path, "args": args, "seconds": self.patience}
        print(json.dumps(request), file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline())
        if answer.get("isLate"):
            raise TimeoutError(f"{'.'.join(path)} took over {self.patience} s")
        assert not answer["problems"], "\n".join(answer["problems"])
        return answer.get("result")

    def new_tab(self, width=1440, height=900, **options):
        self._tab_options = options
        self.page.open({"viewport": {"width": width, "height": height}, **options})
        return self.page

    def view(self, address, fragment="", width=1440, height=900, **options):
        """Opens a saved page or a server's URL. A new tab is slow, so the last one may do."""
        page = self.page
        if options == self._tab_options:
            page.goto("about:blank")
            page.mouse.move(0, 0)
            page.setViewportSize({"width": width, "height": height})
        else:
            self.new_tab(width, height, **options)
        page.goto((address.as_uri() if isinstance(address, Path) else address) + f"#{fragment}")
        return Viewer(page).settle()


class Viewer:
    def __init__(self, page):
        self.page = page

    def settle(self):
        """Waits until the page has opened, and nothing in it moves or loads."""
        self.page.waitForSelector("#status", {"state": "hidden"})
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.page.waitForSelector("[aria-busy=true]:visible", {"state": "detached"})
        return self

    def click(self, selector, **options):
        self.page.click(selector, options)
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.settle()

    def text(self, selector):
        return self.page.textContent(selector)

    def rows(self, selector, *cells):
        """For each element that matches, the texts of these parts of it."""
        return self.page.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})].map(
            row => {json.dumps(cells)}.map(cell => row.querySelector(cell)?.textContent ?? ""))""")

    def functions(self):
        """Self and total samples by name, for the table's first rows."""
        rows = self.rows("#function-rows tr", ".name", ":nth-child(1) > .value",
                         ":nth-child(2) > .value")
        return {name: (number(own), number(total)) for name, own, total in rows}

    def neighbours(self, kind):
        return {name: number(value) for name, value in self.rows(f".{kind} tr", ".name", ".value")}

    def select(self, name):
        return self.click(f"#function-rows .name:text-is({json.dumps(name)})")

    @property
    def counted(self):
        return number(self.text("#counted").split()[-2])

    def until(self, condition):
        """Playwright's waitForFunction needs eval, which the page forbids."""
        self.page.evaluate(f"""new Promise(function look(done) {{
            ({condition}) ? done() : setTimeout(look, 20, done);
        }})""")
        return self.settle()

    def state(self, name):
        """Waits for a choice to reach the URL, and gives it."""
        self.until(f"new URLSearchParams(location.hash.slice(1)).has('{name}')")
        return parse_qs(urlsplit(self.page.evaluate("location.href")).fragment)[name][0]

    def back(self):
        self.page.evaluate("new Promise(done => (onpopstate = () => done(), history.back()))")
        return self.settle()

    def in_sight(self, selector):
        """The texts of the elements that match, and that nothing scrolls away or covers."""
        return self.page.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})].filter(
            each => {{
                const {{x, y, height}} = each.getBoundingClientRect();
                return [y + 3, y + height - 3].every(
                    at => each.contains(document.elementFromPoint(x + 8, at)));
            }}).map(each => each.textContent)""")

    def labels(self):
        """The texts that the flame graph draws, by row."""
        drawn = self.page.evaluate("""(() => {
            const context = document.getElementById("flame-canvas").getContext("2d"), drawn = [];
            context.fillText = (text, x, y) => drawn.push([text, y]);
            document.getElementById("flame").dispatchEvent(new Event("scroll"));
            delete context.fillText;
            return drawn;
        })()""")
        rows = {}
        for text, y in drawn:
            if not text.endswith("%"):
                rows.setdefault(int(y // ROW_HEIGHT), []).append(text)
        return rows

    def point_in(self, selector, across, down):
        """The point that is a share of an element's width across, and some pixels down."""
        box = self.page.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down

    def box(self, across, depth):
        """The point in the flame graph's row, which is scrolled into view."""
        top = self.page.evaluate(f"""(flame => (flame.scrollTop = {(depth - 3) * ROW_HEIGHT},
            flame.scrollTop))(document.getElementById("flame"))""")
        return self.point_in("#flame-canvas", across, (depth + 0.5) * ROW_HEIGHT - top)

    def hover(self, point):
        """The tooltip's title and its facts, or None."""
        self.page.mouse.move(*point)
        if self.page.isHidden("#tooltip"):
            return None
        lines = self.page.innerText("#tooltip").splitlines()
        return {"name": lines[0], **dict(zip(lines[1:], lines[2:]))}

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, {"steps": 3})
        self.page.mouse.up()
        return self.settle()

    def pixel(self, canvas, point):
        """The red, green, blue and alpha that a canvas has at a point of the window."""
        return self.page.evaluate(f"""(canvas => {{
            const {{x, y}} = canvas.getBoundingClientRect();
            const context = canvas.getContext("2d");
            return [...context.getImageData({point[0]} - x, {point[1]} - y, 1, 1).data];
        }})(document.querySelector({json.dumps(canvas)}))""")


def page_of(profile, *options):
    page = profile.with_suffix(".html")
    jitlens("export", profile, "--format", "html", "-o", page, *options)
    return page


def number(text):
    """The count that a text such as "1,204 (12.0%)" begins with."""
    return int(text.split()[0].replace(",", "")) if text else 0
