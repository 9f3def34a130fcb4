"""Opens the page in a browser without putting its token on a command line, which every user can read."""

import html
import os
import sys
import tempfile
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

#: The redirecting file is removed after this time even if no browser has opened it.
_TIMEOUT_SECONDS = 60.0

#: On Windows Ctrl-C does not end a wait for an event, so the wait wakes up after this many seconds.
_WAKE_SECONDS = 0.1

_REDIRECT = (
    '<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0;url={0}">'
    '<title>pixclust</title><a href="{0}">Open the explorer</a>'
)


def open_browser(url: str, visited: threading.Event) -> None:
    """Show the browser a private file that leads to `url`, and remove that once `visited` is set.

    If no browser can be started, nothing happens: the address has been printed.
    """
    # Browsers in a snap see neither /tmp nor hidden folders.
    folder = os.environ.get("HOME") if sys.platform == "linux" else None
    with suppress(OSError), tempfile.TemporaryDirectory(prefix="pixclust-explorer-", dir=folder) as private:
        page = Path(private, "open.html")
        page.write_text(_REDIRECT.format(html.escape(url)))

        def launch() -> None:
            if not webbrowser.open(page.as_uri()):
                visited.set()

        # Some launchers return only when the browser is closed.
        threading.Thread(target=launch, daemon=True).start()
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not visited.wait(_WAKE_SECONDS) and time.monotonic() < deadline:
            pass
