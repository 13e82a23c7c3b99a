"""The audit's report in a browser: offline, on a phone, and printed to A4."""

import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import fairrepro
from tools import browser

A4_TEXT_WIDTH = 680
"""The width between the printed report's margins: 180 mm, in pixels at 96 dpi."""
LABEL_SUFFIXES = {
    "one long word": "_with_an_unbroken_name" * 5,
    "many words": " and many more words" * 5,
}
# A block's heading overflows its cell by design, so the heading is measured instead of the cell.
FIND_CLIPPED_TEXT = """width => [
    ...document.querySelectorAll("th:not(:has(.block)), .block, td, p, li, figure")
].filter(element => {
    const box = element.getBoundingClientRect();
    return box.right > width + 1 || box.width == 0 || element.scrollWidth > element.clientWidth + 1;
}).map(element => element.textContent.slice(0, 60))"""


@pytest.fixture(scope="module", params=LABEL_SUFFIXES.values(), ids=LABEL_SUFFIXES)
def report_path(request, tmp_path_factory):
    """Return the path of a report in which every label from the data has a long suffix."""
    suffix = request.param
    cohort = fairrepro.simulate_score(900, fault="group", size=1)
    groups = cohort.groups.astype(str).map(lambda label: label + suffix).add_suffix(suffix)
    ward = pd.Series([f"east{suffix}", f"west{suffix}", f"none{suffix}"] * 300, name="ward")
    squares = (cohort.X**2).add_prefix("squared ")
    X = pd.concat([cohort.X, squares, ward], axis=1).add_suffix(suffix)
    cohort = replace(cohort, X=X, groups=groups, name=f"people{suffix}")
    audit = fairrepro.audit(cohort, "probability", horizon=5, epochs=2, folds=2, progress=False)
    return audit.save(tmp_path_factory.mktemp("report"), command=f"fairrepro audit people{suffix}")


def test_report_browser_checks(report_path, find_faults, tmp_path):
    # The content security policy also blocks the checks' own script, so a copy omits the policy.
    copy_path = shutil.copytree(report_path.parent, tmp_path / "copy") / report_path.name
    html = copy_path.read_text(encoding="utf-8")
    html, policy_count = re.subn(r"<meta.*default-src 'none'.*>", "", html)
    copy_path.write_text(html, encoding="utf-8")
    assert policy_count == 1
    assert find_faults(copy_path.parent) == []


def test_report_file_size(report_path):
    assert report_path.stat().st_size < 200_000


@pytest.mark.usefixtures("find_faults")
def test_report_fits_a4(report_path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser.find_browser()).new_page()
        page.goto(report_path.as_uri())
        pdf = page.pdf(prefer_css_page_size=True)
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        assert page.locator("table").count() >= 10
        assert page.evaluate(FIND_CLIPPED_TEXT, A4_TEXT_WIDTH) == []
    assert b"/MediaBox [0 0 594.9" in pdf or b"/MediaBox [0 0 595." in pdf
