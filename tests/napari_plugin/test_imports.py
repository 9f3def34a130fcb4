"""This needs no napari."""

import subprocess
import sys


def test_the_library_does_not_import_the_plugin():
    code = "import sys, pixclust; pixclust.segment; print([name for name in sys.modules if 'napari' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
