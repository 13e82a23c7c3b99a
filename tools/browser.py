"""Open every page of a built book, in both themes and at a phone's width, and list its faults.

Run it as ``python -m tools.browser DIRECTORY``.
"""

import re
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urldefrag

from playwright.sync_api import Page, Route, sync_playwright

from tools import ROOT

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PHONE_WIDTH = 390
LAPTOP_WIDTH = 1280
VIEWPORT_HEIGHT = 800
CHECKS_SCRIPT = Path(__file__).with_name("browser.js")
"""The checks that measure a page's layout, and so must run inside it."""

FAULT_SELECTORS = {
    "broken maths": "mjx-merror, [data-mjx-error], [mathcolor=red], .math:not(:has(mjx-container))",
    "traceback": ".output.traceback",
    "warning output": ".output.stderr",
    "unparsed markup": ".problematic, .system-message",
}
PROSE_PATTERNS = {
    "unparsed markup": r"\*\*\w[^*\n]*\*\*|\{(?:cite|numref|ref|glue)[:}]|\$\\|\]\(\S+\)",
    "undefined number": r"\b(?:nan|inf)\b|<NA>",
}
CONTRAST_CHECKS = {
    "low-contrast text": "findLowContrastText()",
    "low-contrast link target": "findLowContrastTargets()",
    "low-contrast search term": "findLowContrastSearchTerms()",
}
LAPTOP_CHECKS = {"search out of view": "findHiddenSearch()"}
PHONE_CHECKS = {
    "search out of view": "findHiddenSearch()",
    "clipped equation": "findClippedEquations()",
    "row label hidden by scrolling": "findHiddenRowLabels()",
    "figure cannot be enlarged": "findUnenlargeableFigures()",
    "sidebar stays open": "findUnclosedSidebars()",
}
GET_PROSE = """() => {
    const article = (document.querySelector("article") ?? document.body).cloneNode(true);
    article.querySelectorAll("pre, code, script, style, .math, .sig").forEach(e => e.remove());
    return article.textContent;
}"""


def find_browser() -> str | None:
    """Return the path of the first of ``BROWSERS`` that is on the PATH."""
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def find_faults(site_directory: Path) -> list[str]:
    """Return a line for each fault in the site under ``site_directory``."""
    site_directory = site_directory.resolve()
    page_paths = [
        path
        for path in sorted(site_directory.rglob("*.html"))
        if not path.relative_to(site_directory).parts[0].startswith("_")
    ]
    if not page_paths:
        return [f"{site_directory} has no pages"]
    # The source listings are many and share one layout, so only the largest is opened.
    listing_paths = sorted(site_directory.glob("_modules/**/*.html"), key=_get_file_size)
    faults = find_machine_paths(site_directory)
    ids_by_url = {
        path.as_uri(): re.findall(r' id="([^"]+)"', path.read_text(encoding="utf-8"))
        for path in listing_paths
    }
    links = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser())
        page = browser.new_page()  # reused, since opening one takes longer than most checks
        errors = _record_errors(page)
        for path in page_paths:
            name = path.relative_to(site_directory).as_posix()
            _load_page(page, path)
            ids = page.locator("[id]").evaluate_all("nodes => nodes.map(node => node.id)")
            ids_by_url[path.as_uri()] = ids
            urls = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
            links += [(name, url) for url in urls if url.startswith("file:")]
            page_faults = _check_text(page) + _check_contrast(page) + _check_layout(page) + errors
            faults += [f"{name}: {fault}" for fault in page_faults]
            errors.clear()
        for path in listing_paths[-1:]:
            name = path.relative_to(site_directory).as_posix()
            _load_page(page, path)
            faults += [f"{name}: {fault}" for fault in _check_contrast(page)]
        browser.close()
    file_urls = {path.as_uri() for path in site_directory.rglob("*") if path.is_file()}
    for name, link in links:
        url, fragment = urldefrag(link)
        if url not in file_urls or (fragment and unquote(fragment) not in ids_by_url.get(url, [])):
            faults.append(f"{name}: broken link: {link}")
    return list(dict.fromkeys(faults))


def find_machine_paths(site_directory: Path) -> list[str]:
    """Return a line for each page or download that contains a path on the build machine.

    Such a path is a ``Path``'s repr, or is under the repository, the Python environment, the site
    or a home directory.
    """
    directories = [ROOT, sys.prefix, site_directory, Path.home(), "/home", "/Users"]
    prefixes = "|".join(re.escape(str(directory)) for directory in directories)
    pattern = re.compile(rf"(?:(?:Posix|Windows)Path\(|(?<![\w.])(?:{prefixes})[/\\])[^\s<]*")
    faults = []
    for path in sorted(site_directory.rglob("*")):
        if path.suffix in (".html", ".csv", ".ipynb"):
            name = path.relative_to(site_directory).as_posix()
            if match := pattern.search(path.read_text(encoding="utf-8")):
                faults.append(f"{name}: machine path: {match[0]}")
    return faults


def _get_file_size(path: Path) -> int:
    return path.stat().st_size


def _record_errors(page: Page) -> list[str]:
    """Return a list that gains a line for each external request, failed request or script error."""
    errors = []

    def block_request(route: Route) -> None:
        errors.append(f"external request: {route.request.url}")
        route.fulfill(body="")

    page.route(re.compile(r"^(?!file:|data:)"), block_request)
    page.on("requestfailed", lambda request: errors.append(f"missing file: {request.url}"))
    page.on("pageerror", lambda error: errors.append(f"script error: {error.message}"))
    return errors


def _load_page(page: Page, path: Path) -> None:
    """Load ``path`` at a laptop's width, with the checks' script and every fold expanded."""
    page.set_viewport_size({"width": LAPTOP_WIDTH, "height": VIEWPORT_HEIGHT})
    page.goto(path.as_uri())
    page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
    page.add_style_tag(content="* { transition: none !important; animation: none !important; }")
    page.add_script_tag(path=CHECKS_SCRIPT)
    page.locator("article details").evaluate_all("folds => folds.forEach(e => e.open = true)")


def _check_text(page: Page) -> list[str]:
    """Return the page's matches of ``FAULT_SELECTORS`` and ``PROSE_PATTERNS``."""
    faults = []
    for fault, selector in FAULT_SELECTORS.items():
        faults += [f"{fault}: {text[:200]}" for text in page.locator(selector).all_text_contents()]
    prose = page.evaluate(GET_PROSE)
    for fault, pattern in PROSE_PATTERNS.items():
        if match := re.search(pattern, prose):
            faults.append(f"{fault}: {prose[max(match.start() - 40, 0) : match.end() + 40]!r}")
    return faults


def _check_contrast(page: Page) -> list[str]:
    """Return the faults that ``CONTRAST_CHECKS`` find in the light and the dark theme."""
    faults = []
    for theme in ("light", "dark"):
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        faults += [f"{theme}: {fault}" for fault in _run_checks(page, CONTRAST_CHECKS)]
    return faults


def _check_layout(page: Page) -> list[str]:
    """Return the layout faults at a laptop's width, then resize and add those at a phone's."""
    faults = _run_checks(page, LAPTOP_CHECKS)
    page.set_viewport_size({"width": PHONE_WIDTH, "height": VIEWPORT_HEIGHT})
    page.evaluate("new Promise(requestAnimationFrame)")  # resize handlers run before the next frame
    if page.evaluate("document.documentElement.scrollWidth") > PHONE_WIDTH:
        faults.append("too wide for a phone")
    return faults + _run_checks(page, PHONE_CHECKS)


def _run_checks(page: Page, checks: dict[str, str]) -> list[str]:
    """Evaluate each script in ``checks``, and prefix its results with the fault's name."""
    return [
        f"{fault}: {detail}" for fault, script in checks.items() for detail in page.evaluate(script)
    ]


def main(site_directory: Path) -> None:
    if find_browser() is None:
        sys.exit(f"Error: none of {', '.join(BROWSERS)} is on the PATH.")
    if faults := find_faults(site_directory):
        sys.exit("\n".join(faults))
    print("No faults found.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
