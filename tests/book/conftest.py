import os

import pytest

from tools import browser


@pytest.fixture
def find_faults():
    """Return the browser check, if there is a browser. Continuous integration must have one."""
    if browser.find_browser() is None and not os.environ.get("CI"):
        pytest.skip(f"none of {', '.join(browser.BROWSERS)} is on the PATH")
    return browser.find_faults
