"""The page's main path in Firefox. Playwright drives only its own build of that, so this speaks WebDriver."""

import re
import shutil
import subprocess
import time

import httpx
import numpy as np
import pytest
from PIL import Image

import pixclust

pytestmark = pytest.mark.skipif(not shutil.which("geckodriver"), reason="There is no geckodriver on the PATH")

#: How WebDriver spells these keys.
HOME, RIGHT = "\ue011", "\ue014"


@pytest.fixture
def firefox(tmp_path):
    """A function that sends one command of WebDriver. Downloads go to the folder `saved`."""
    # Without names, Firefox cannot call its makers.
    prefs = {"network.dns.disabled": True, "browser.download.folderList": 2}
    options = {"args": ["-headless"], "prefs": prefs | {"browser.download.dir": str(tmp_path / "saved")}}
    command = ["geckodriver", "--port", "0", "--websocket-port", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver,
        httpx.Client(trust_env=False, timeout=120) as client,
    ):

        def send(path, **body):
            reply = client.post(address + path, json=body)
            assert reply.is_success, reply.text
            return reply.json()["value"]

        try:
            address = f"http://{re.search(r'127[.0-9]+:[0-9]+', driver.stdout.readline())[0]}/session"
            address += (
                "/" + send("", capabilities={"alwaysMatch": {"moz:firefoxOptions": options}})["sessionId"]
            )
            try:
                yield send
            finally:
                client.delete(address)
        finally:
            driver.terminate()
            driver.wait()


def until(is_done):
    deadline = time.monotonic() + 120  # Long enough for kernels to compile.
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_fit_point_paint_and_download(firefox, server, tmp_path):
    def find(selector):
        return firefox("/element", using="css selector", value=selector)

    def act(selector, action="click", **body):
        firefox(f"/element/{next(iter(find(selector).values()))}/{action}", **body)

    def shows(selector, text):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        until(lambda: text in firefox("/execute/sync", script=script, args=[selector]))

    def mouse(*xs, press):
        moves = [{"type": "pointerMove", "origin": find(".stage canvas"), "x": x, "y": 0} for x in xs]
        down, up = ([{"type": kind, "button": 0}] * press for kind in ("pointerDown", "pointerUp"))
        firefox(
            "/actions",
            actions=[{"type": "pointer", "id": "mouse", "actions": moves[:1] + down + moves[1:] + up}],
        )

    firefox("/url", url=server.url)
    shows(".remark", "Why")
    act("[name=k]", "value", text=HOME + RIGHT + RIGHT)
    shows("pre", "-k 3 ")
    mouse(0, press=False)
    shows(".readout", "Class")

    act(".primary")
    saved = tmp_path / "saved" / "photo.classes.png"
    until(lambda: saved.exists() and saved.read_bytes()[-8:-4] == b"IEND")
    assert np.array_equal(Image.open(saved), pixclust.segment("photo.jpg", 3).labels)

    act("[title^=Paint]")
    mouse(-150, -120, press=True)
    act("[aria-label='Brush 2']")
    mouse(0, 30, press=True)
    shows(".legend", "class B")
    act("[value=quantize]")
    shows(".size", "kB")
