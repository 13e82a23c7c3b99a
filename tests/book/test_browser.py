"""The browser checks detect each kind of fault, given a page that has only that fault."""

import shutil

import pytest
from PIL import Image

from tools import ROOT, browser

WIDE_ROW = "<td>12345678901234567890</td>" * 6
STICKY = "position: sticky; left: 0; white-space: nowrap"
EQUATION = (
    '<div class="math" style="overflow: hidden"><mjx-container>'
    '<mjx-math style="display: inline-block; width: {}px">x</mjx-math></mjx-container></div>'
)
CLAIM_ROW = (
    '<td style="position: sticky; left: 0"><div class="number">5.2</div></td>'
    '<td style="{}"><div class="words sentence">It is fairer</div></td>' + WIDE_ROW
)
SEARCH_BUTTON = '<button class="search-button__button">Search</button>'
SIDEBAR = (
    f'<div class="bd-sidebar-primary" style="height: 100px; overflow: auto">{SEARCH_BUTTON}'
    '<p style="height: 900px">Contents</p></div>'
)
# Like the theme's, this dialog closes on a click outside its box.
SIDEBAR_DIALOG = """<button class="sidebar-toggle" onclick="this.nextSibling.showModal()">Contents
    </button><dialog id="pst-primary-sidebar-modal"
    onclick="if (event.clientX < this.offsetLeft) this.close()"><a href="#">a</a></dialog>"""
FIGURE = '<figure class="plot"><a href="plot.png"><img src="plot.png" width="300"></a></figure>'
FIGURE_VIEWER = '<script src="figures.js"></script><style>dialog img {{ width: {}px }}</style>'


def build_table(row):
    return f'<div style="overflow-x: auto"><table><tr>{row}</tr></table></div>'


def build_dark_fill(selector):
    return f"<style>[data-theme=dark] {selector} {{ background: #111 }}</style>"


FAULTY_PAGES = {
    "broken link": ['<a href="#nowhere">a</a>', '<a href="absent.html">a</a>'],
    "broken maths": ['<span class="math">x</span>'],
    "clipped equation": [EQUATION.format(600)],
    "dark: low-contrast link target": [
        build_dark_fill(":target > h2") + '<section id="a"><h2>Heading</h2></section>',
        build_dark_fill(":target") + '<dl><dt id="a">signature()</dt></dl>',
    ],
    "dark: low-contrast search term": [build_dark_fill(".highlighted") + "<p>a</p>"],
    "dark: low-contrast text": [build_dark_fill("div") + "<div>Black</div>"],
    "external request": ['<img src="http://127.0.0.1:9/a.png">'],
    "figure cannot be enlarged": [
        '<img src="plot.png" width="300">',
        FIGURE,
        FIGURE + FIGURE_VIEWER.format(390),
    ],
    "light: low-contrast text": [
        "<style>[data-theme=light] b { opacity: 0.3 }</style><details><b>Folded</b></details>"
    ],
    "machine path": ["PosixPath('/build/reference')"],
    "missing file": ['<img src="absent.png">'],
    "row label hidden by scrolling": [
        build_table(f"<th>Cox</th>{WIDE_ROW}"),
        build_table(f'<th style="{STICKY}">{"long " * 10}</th>{WIDE_ROW}'),
        build_table(CLAIM_ROW.format("")),
    ],
    "script error": ["<script>absent()</script>"],
    "search out of view": [
        f"{SIDEBAR}<style>@media (width < 500px) {{ button {{ position: fixed; top: 0 }} }}</style>"
    ],
    "sidebar stays open": [SIDEBAR_DIALOG],
    "too wide for a phone": ['<p style="width: 500px">a</p>'],
    "traceback": ['<div class="output traceback">a</div>'],
    "undefined number": ["A gain of nan."],
    "unparsed markup": ["A **bold** claim."],
    "warning output": ['<div class="output stderr">a</div>'],
}
VALID_PAGE_PARTS = [
    SEARCH_BUTTON + SIDEBAR,
    '<p id="top" style="color: white; background: #333">',
    '<a href="#top" style="color: inherit">a</a></p>',
    FIGURE + FIGURE_VIEWER.format(900),
    SIDEBAR_DIALOG + '<script src="sidebars.js"></script>',
    build_table(f'<th style="{STICKY}">Cox</th>{WIDE_ROW}'),
    build_table(CLAIM_ROW.format(STICKY)),
    EQUATION.format(300),
]


def write_page(path, html):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"<!doctype html><article>{html}</article>", encoding="utf-8")


def test_find_faults_each_kind(tmp_path, find_faults):
    Image.new("RGB", (1200, 100)).save(tmp_path / "plot.png")
    shutil.copytree(ROOT / "book" / "_static", tmp_path, dirs_exist_ok=True)
    write_page(tmp_path / "valid.html", "".join(VALID_PAGE_PARTS))
    expected_prefixes = []
    for fault, examples in FAULTY_PAGES.items():
        for html in examples:
            name = f"{len(expected_prefixes):02}.html"
            write_page(tmp_path / name, html)
            expected_prefixes.append(f"{name}: {fault}")
    listing = build_dark_fill(":target") + '<div class="viewcode-block" id="a">def</div>'
    write_page(tmp_path / "_modules" / "a.html", listing)
    expected_prefixes.append("_modules/a.html: dark: low-contrast link target")

    lines = sorted(find_faults(tmp_path))
    assert len(lines) == len(expected_prefixes), "\n".join(lines)
    for line, prefix in zip(lines, expected_prefixes, strict=True):
        assert line.startswith(prefix)


def test_find_faults_no_pages(tmp_path):
    assert browser.find_faults(tmp_path) == [f"{tmp_path} has no pages"]


@pytest.mark.parametrize("name", ["page.html", "table.csv", "chapter.ipynb"])
def test_find_machine_paths(tmp_path, name):
    (tmp_path / "urls.html").write_text("https://example.org/home/a and data/home/b")
    (tmp_path / name).write_text(f"Saved to {ROOT / 'out'}", encoding="utf-8")
    assert browser.find_machine_paths(tmp_path) == [f"{name}: machine path: {ROOT / 'out'}"]
