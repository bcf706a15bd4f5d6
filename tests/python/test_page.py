"""The page of --html: its markup, and, in the slow suite, how headless Chromium shows it."""

import html
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from harness import command, execute
from networks import Model

HOSTILE = '</script><img src=x onerror="document.title=1">&amp;'

# It runs inside the page, and hands what it sees to the frame around that.
OBSERVER = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const names = () => all("#layers tbody tr").map(row => row.cells[0].textContent);
const title = all("#layers th").find(th => th.textContent == "model MACs");
const orders = [names()];
for (let click = 0; click < 3; ++click) { title.firstChild.click(); orders.push(names()); }
const style = getComputedStyle(document.body);
parent.postMessage(JSON.stringify({
  orders, text: style.color, page: style.backgroundColor, images: document.images.length,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  plot: document.querySelector("svg").getBoundingClientRect().width,
}), "*");
</script>"""
FRAME = """<script>onmessage = e => document.querySelector("pre").textContent = e.data</script>
<pre></pre><iframe src="observed.html" width="{width}" height="800"></iframe>"""


def write_page(*flags):
    model = Model()
    x = model.input("x", (1, 16, 32, 32))
    for name, before, after in [("middle", 16, 64), (HOSTILE, 64, 128), ("least" * 40, 128, 4)]:
        x = model.add("Conv", x, model.weight(after, before, 1, 1), name=name)
    command(flags[0], model.save(x, path="<b>.onnx"), *flags[1:], "--html", "page.html")
    return Path("page.html").read_text()


class Markup(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(
    "call",
    ["profile --runs 5", "inspect --device jetson-agx-orin-64gb --precision fp16 --latency 1"],
)
def test_the_page_is_whole_and_names_stay_text(call):
    page = write_page(*call.split())
    markup = Markup(page)
    assert HOSTILE in markup.texts
    assert "<b>.onnx" in markup.texts
    assert (markup.tags.count("script"), markup.tags.count("circle")) == (1, 3)
    assert not {name for name, _ in markup.attributes} & {"src", "href", "onerror"}
    sections = {value for name, value in markup.attributes if name == "id"}
    assert sections >= {"figures", "roofline", "times", "layers", "advice"}
    assert not re.search(r"\b(nan|inf)\b|url\(|@import", page)


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.slow
@pytest.mark.parametrize(("width", "dark"), [(1200, False), (360, True)])
def test_chromium_sorts_the_table_and_fits_the_page(width, dark):
    page = write_page("profile", "--runs", 5)
    Path("observed.html").write_text(page.replace("</body>", OBSERVER + "</body>"))
    Path("frame.html").write_text(FRAME.format(width=width))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += [f"--user-data-dir={Path.cwd()}/browser", "--virtual-time-budget=5000", "--dump-dom"]
    flags += [f"--blink-settings=preferredColorScheme={0 if dark else 1}"]
    dom = execute("chromium", *flags, Path("frame.html").resolve().as_uri()).stdout
    seen = json.loads(html.unescape(re.findall(r"<pre>(.*)</pre>", dom)[0]))

    running, descending, ascending, restored = seen["orders"]
    assert descending[:3] == ascending[:-4:-1] == [HOSTILE, "middle", "least" * 40]
    assert restored == running != descending
    assert (seen["images"], seen["overflow"]) == (0, 0)
    assert seen["plot"] > 250
    text, background = luminance(seen["text"]) + 0.05, luminance(seen["page"]) + 0.05
    assert (text / background if dark else background / text) > 7
