"""What the tests in Chromium share."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect


def settled(page):
    expect(page.locator(".pixclust")).to_have_attribute("aria-busy", "false")
    return page


def screen(page):
    """The RGBA pixels of the stage."""
    address = page.locator(".stage canvas").evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def choose(page, name):
    """Open a file of the working directory."""
    page.locator("input[type=file]").set_input_files(name)
    expect(page.locator(".name")).to_have_text(name)
    return settled(page)
