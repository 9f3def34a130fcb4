import re
import shutil
from pathlib import Path

import pytest

import pixclust
from pixclust.controls.code import Origin
from pixclust.controls.recipe import Recipe
from pixclust.explorer.opened import Opened
from pixclust.explorer.server import Server

LOCAL = re.compile(r"//127\.0\.0\.1:|^file:///")

#: Without these, Chromium calls its makers at every start.
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """photo.jpg, in the working directory."""
    shutil.copy(Path(__file__).parents[2] / "examples" / "photo.jpg", tmp_path)
    monkeypatch.chdir(tmp_path)
    return Opened(pixclust.read("photo.jpg"), Origin(("photo.jpg",)))


@pytest.fixture
def server(opened, monkeypatch):
    monkeypatch.setattr("pixclust.explorer.server._CLOSING_SECONDS", 0.01)  # It closes during the next test.
    with Server(opened) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("There is no chromium, chromium-browser or google-chrome on the PATH")
    # Long enough for kernels to compile.
    playwright.expect.set_options(timeout=120_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def shared_tab(browser):
    """A page and its faults. Tests share one, as starting its process takes longer than most of them."""
    context = browser.new_context(has_touch=True, permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(120_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: LOCAL.search(request.url) or faults.append(request.url))
    return page, faults


@pytest.fixture
def tab(shared_tab):
    """A page to load. The test fails if a script in it does, or if it asks anything of another host."""
    page, faults = shared_tab
    faults.clear()
    page.set_viewport_size({"width": 1280, "height": 760})
    page.emulate_media(color_scheme="light")
    yield page
    assert not faults


@pytest.fixture
def page(tab, server):
    """The explorer, showing photo.jpg in four classes."""
    server.session.recipe = Recipe.of("segment", {"rule": "fixed", "k": 4})
    tab.goto(server.url)
    tab.wait_for_selector('[aria-busy="false"]')
    return tab
