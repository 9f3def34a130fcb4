import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
from PIL import Image


def test_the_tutorial_shows_what_it_says(tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tutorial.py"))
    plt.close("all")
    printed = capsys.readouterr().out

    kmeans, em = map(float, re.findall(r"([\d.]+)% of the pixels are wrong", printed))
    assert em < kmeans / 2
    found = re.findall(r"^(Remedy)?.*found (\d) of (\d)", printed, re.MULTILINE)
    assert [(bool(is_remedy), count == k) for is_remedy, count, k in found] == [
        (False, False),
        (True, True),
    ] * 3
    assert [Image.open(path).format for path in (tmp_path / "tutorial-figures").iterdir()] == ["PNG"] * 7
