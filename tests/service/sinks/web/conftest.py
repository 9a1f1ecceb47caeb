import shutil
from contextlib import closing

import pytest

from tests.service.sinks.web.rig import Browser, Home


@pytest.fixture(scope="package")
def chromium():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    with Browser(driver) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.emulate()
    yield chromium
    chromium.get("about:blank")
    # A request that the daemon refuses, or that finds it stopped, is logged too.
    assert [
        x for x in chromium.get_log("browser") if x["source"] not in ("network", "rendering")
    ] == []


@pytest.fixture(scope="module")
def home(tmp_path_factory, chromium):
    """One daemon for a file's tests. Each leaves the controls as it found them."""
    with closing(Home(tmp_path_factory.mktemp("home"))) as home:
        home.start("--history", "--clips", "knock,doorbell")
        yield home


@pytest.fixture
def page(browser, home):
    home.dismiss_all()
    browser.open(home.url)
    browser.shows("#sounds", "Doorbell")
    return browser


@pytest.fixture
def new_home(tmp_path):
    """Not started yet."""
    with closing(Home(tmp_path)) as home:
        yield home


@pytest.fixture(scope="session")
def doorbell(scene):
    return scene[:64_000]


@pytest.fixture(scope="session")
def knock(scene):
    return scene[64_000:112_000]
