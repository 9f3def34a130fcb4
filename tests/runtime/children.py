"""Runs code in a new process, for behavior that depends on the environment or on how a process ends."""

import os
import subprocess
import sys

PAINT = """
import sys, numpy as np
from pixclust.image.paint import paint
print(paint(np.array([1, 0, 9], np.uint8), np.array([[5], [7]], np.uint8)).ravel(), "numba" in sys.modules)
"""


def start(code, cwd=None, **variables):
    environment = {key: str(value) for key, value in (os.environ | variables).items() if value is not None}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code], env=environment, cwd=cwd, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text.strip()
