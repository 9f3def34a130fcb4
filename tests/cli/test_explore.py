import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from pixclust.explorer.server import Server


def test_it_prints_its_address_serves_and_stops_at_ctrl_c(folder):
    command = [sys.executable, "-m", "pixclust", "explore", "photo.jpg", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", url)
            assert "<title>pixclust" in httpx.get(url, trust_env=False, timeout=60).text
        finally:
            process.send_signal(
                signal.SIGTERM
            )  # The command takes it as Ctrl-C, which a test runner may block.
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()


def test_it_opens_a_browser_and_passes_on_how_to_read(cli, monkeypatch):
    launched, sessions = [], []
    monkeypatch.setattr("pixclust.explorer.launching.open_browser", lambda url, _: launched.append(url))
    monkeypatch.setattr(Server, "wait", lambda server: sessions.append(server.session))
    assert cli("explore").out.split() == launched
    assert cli("explore", "photo.jpg", "--bands", "3,1", "--no-browser").status == 0
    assert (len(launched), sessions[0].opened, sessions[1].opened.image.n_bands) == (1, None, 2)
    assert "photo.jpg --bands 3,1" in sessions[1].shown.script.command()


def test_a_port_in_use(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("explore", "--no-browser", "--port", taken.getsockname()[1])
    assert (ran.status, ran.out) == (1, "")
    assert "is in use" in ran.errors[0]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.png"], 1, "missing.png does not exist"),
        (["photo.jpg", "photo.jpg"], 2, "one image"),
        (["--page", "2"], 2, "--page cannot apply"),
    ],
)
def test_wrong_input_starts_no_server(cli, arguments, status, message):
    ran = cli("explore", "--no-browser", *arguments)
    assert (ran.status, ran.out) == (status, "")
    assert message in ran.errors[0]
