"""Plots and the explorer.

A plot is timed from a finished segmentation, with K=8 unless a row says otherwise, to its PNG. Its peer is
the plainest figure of the same result: Matplotlib's `imshow` of one band beside that of the labels. Most of
a plot's time is Matplotlib's own, for text, layout and the PNG.

The explorer is timed in headless Chromium, on the same cores as its server: from the slider's event to the
first frame after the picture, the legend and the charts have changed. Every step is a new fit of the whole
photo.
"""

import gc
import io
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib.figure

import pixclust
from benchmarks.grid import load
from benchmarks.harness import Figure, Row, at_most, duration, files, large_photos, rgb, warm_seconds
from pixclust import plot

PEERS = ["matplotlib", "playwright"]

_FIGURES = [plot.summary, plot.histogram, plot.scatter, plot.trajectory, plot.memberships, plot.choice]

_STEP = """async (k) => {
  const app = document.querySelector(".pixclust");
  const slider = app.querySelector("[name=k]");
  const start = performance.now();
  slider.value = k;
  slider.dispatchEvent(new Event("input"));
  await new Promise((done) => {
    const observer = new MutationObserver(() => done(observer.disconnect()));
    observer.observe(app, { attributeFilter: ["aria-busy"] });
  });
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (app.querySelector(".legend").children.length !== k) throw new Error("K did not change");
  return performance.now() - start;
}"""
_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def _saved(draw: Callable[..., Any], seg: pixclust.Segmentation) -> None:
    plot.save(draw(seg), io.BytesIO())


def _plainest(seg: pixclust.Segmentation) -> Any:
    figure = matplotlib.figure.Figure((9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.imshow(seg.image.data[..., 0])
    right.imshow(seg.labels)
    return figure


def _every_plot(name: str, k: int = 8) -> Row:
    def figures(data: Path) -> Iterator[Figure]:
        seg = pixclust.segment(load(data, name), k, channel_axis=-1)
        gc.disable()  # As timeit does: a collection that met the peers' modules would outlast a plot.
        theirs = warm_seconds(_saved, _plainest, seg)[0]
        # The peer has warmed Matplotlib, and a second turn for each plot would double this area's time.
        times = {draw.__name__: warm_seconds(_saved, draw, seg, is_warm=True)[0] for draw in _FIGURES}
        gc.enable()
        listed = ", ".join(f"{what} {duration(seconds)}" for what, seconds in times.items())
        detail = f"{listed}; against {duration(theirs)}"
        yield Figure("the slowest, over Matplotlib's plainest", max(times.values()) / theirs, detail=detail)

    return Row(f"Every plot, K={k}; {name}", figures)


def _plots(data: Path) -> Iterator[Figure]:
    photos = rgb(files(data, "kodak/*.png")[0]), large_photos(data)[-1]
    results = [pixclust.segment(photo, 8) for photo in photos]
    for draw in _FIGURES:
        small, large = (warm_seconds(_saved, draw, seg)[0] for seg in results)
        detail = f"{duration(large)} against {duration(small)}"
        yield Figure(f"{draw.__name__}: time over that of a Kodak photo", large / small, at_most(2), detail)


def _slider(data: Path) -> Iterator[Figure]:
    from playwright.sync_api import sync_playwright

    from pixclust.controls.code import Origin
    from pixclust.explorer.opened import Opened
    from pixclust.explorer.server import Server

    photo = large_photos(data)[-1][:3000, :4000].copy()
    with Server(Opened(pixclust.read(photo), Origin())) as server, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(server.url)
        page.wait_for_selector('[aria-busy="false"]', timeout=0)
        for method in ("kmeans", "gmm", "fcm"):
            page.select_option("[name=method]", method)
            page.wait_for_selector('[aria-busy="false"]', timeout=0)
            times = [page.evaluate(_STEP, k) for k in (13, *range(2, 13))][1:]
            target = at_most(100) if method == "kmeans" else None
            yield Figure(f"{method}: median ms", median(times), target, f"slowest {max(times):.0f} ms")


ROWS = [
    Row("A plot of 20 MP", _plots),
    *(
        _every_plot(name)
        for name in ("64x64", "0.4 MP, RGBA", "0.4 MP, 16-bit", "0.4 MP, flat art", "12 bands")
    ),
    _every_plot("0.4 MP, gray", 2),
    _every_plot("0.4 MP, noise", 64),
    _every_plot("0.4 MP", 1024),
    Row("The explorer on 12 MP, a change of K from 2 to 12", _slider),
]
