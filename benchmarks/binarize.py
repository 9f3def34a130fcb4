"""Binarization

The network of `document=True` is fitted to generated pages alone. The generator was shaped by looking at
the results on DIBCO 2009 and on two thirds of 37 pages of DIBCO 2012 to 2018; every third of those, from
the second on, was held out. The organizers made the true masks. Sauvola gets its better window, 25 or 51,
on each page, and ISauvola has doxapy's defaults. The enlarged and reduced pages stand for other scan
resolutions. The rule for soft scans was made after one held-out page had failed at twice its size.

The generated pages have other seeds than those of the fit, and type of 10 points at 100 to 600 dpi. A mark
is a connected piece of ink, down to a dot, and survives if any of it is black. Character errors are
Tesseract's edit distance from the typeset text, on the pages at 200 and 300 dpi, beside the better of Otsu
and Sauvola. Handwriting is a scrawl with no transcript, so it is removed from all three results first.
"""

import functools
import io
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import pixclust
from benchmarks.harness import Figure, Peer, Race, Row, at_least, at_most, files, large_photos
from benchmarks.pages import layout, measures

PEERS = ["scikit-image", "doxapy", "opencv-python-headless"]

#: The height in pixels of 10-point type at 100, 150, 200, 300 and 600 dpi.
_EMS = 14, 21, 28, 42, 83

#: The seeds of the generated pages start here.
_FIRST_SEED = 5000

_SETS = {
    "held out": lambda data: files(data, "dibco/*_gt.png")[1::3],
    "looked at": lambda data: [path for n, path in enumerate(files(data, "dibco/*_gt.png")) if n % 3 != 1],
    "2009": lambda data: files(data, "dibco2009/*_gt.png"),
}


def scans(data: Path, which: str, scale: float = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each page in color, and its ink."""

    def opened(path: Path, mode: str) -> np.ndarray:
        with Image.open(path) as page:
            size = round(page.width * scale), round(page.height * scale)
            return np.array(page.convert(mode).resize(size, Image.Resampling.BICUBIC))

    for truth in _SETS[which](data):
        [path] = truth.parent.glob(truth.name.replace("_gt.png", ".*"))
        yield opened(path, "RGB"), opened(truth, "L") < 128


def gray(page: np.ndarray) -> np.ndarray:
    return np.array(Image.fromarray(page).convert("L"))


def ours(page: np.ndarray) -> np.ndarray:
    return pixclust.binarize(page, document=True).labels == 0


def sauvola(page: np.ndarray, window: int = 25) -> np.ndarray:
    from skimage.filters import threshold_sauvola

    return page <= threshold_sauvola(page, window)


def isauvola(page: np.ndarray) -> np.ndarray:
    import doxapy

    method, out = doxapy.Binarization(doxapy.Binarization.Algorithms.ISAUVOLA), np.empty_like(page)
    method.initialize(page)
    method.to_binary(out, {})
    return out == 0


def otsu(page: np.ndarray) -> np.ndarray:
    from skimage.filters import threshold_otsu

    return page <= threshold_otsu(page)


def opencv_otsu(page: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.threshold(page, 0, 1, cv2.THRESH_OTSU)[1]


def quality(data: Path, which: str, scale: float = 1) -> Iterator[Figure]:
    def scores(page: np.ndarray, ink: np.ndarray) -> tuple[float, float, float]:
        found = ours(page), isauvola(gray(page)), sauvola(gray(page)), sauvola(gray(page), 51)
        own, improved, *windows = (measures.f_measure(each, ink) for each in found)
        return own, improved, max(windows)

    own, improved, plain = np.mean([scores(*scan) for scan in scans(data, which, scale)], axis=0)
    target = at_least(90) if which == "held out" and scale == 1 else None
    yield Figure("F-measure", own, target, f"ISauvola {improved:.1f}, Sauvola {plain:.1f}")


def generated(kind: str, ems: tuple[int, ...], each: int) -> list[layout.Page]:
    """`each` pages for every size of type."""
    sizes = enumerate(ems * each, _FIRST_SEED)
    return [layout.page(kind, seed, (22 * em, 30 * em), em, layout.FACES) for seed, em in sizes]


def survival(_: Path, kind: str) -> Iterator[Figure]:
    results = [(ours(page.pixels), page) for page in generated(kind, _EMS, 2)]

    def pooled(measure: Callable[[np.ndarray, layout.Page], np.ndarray]) -> np.ndarray:
        return 100 * np.concatenate([measure(*result) for result in results])

    marks, lines, shading = map(
        pooled, (measures.marks_kept, measures.lines_kept, measures.shading_blackened)
    )
    yield Figure("marks that survive, %", marks.mean(), at_least(99.5), f"n={len(marks)}")
    detail = f"{np.sum(lines < 80)} of {len(lines)} lines under 80"
    yield Figure("ink of the worst line, %", lines.min(), at_least(80), detail)
    if shading.size:
        yield Figure("shading that turns black, %", shading.mean(), at_most(5))


def blanks(_: Path, kind: str) -> Iterator[Figure]:
    pages = (layout.page(kind, _FIRST_SEED + n, (600, 800), 0, layout.FACES, stained=True) for n in range(20))
    shares = [100 * ours(page.pixels).mean() for page in pages]
    yield Figure(
        "ink, %", np.mean(shares), None, f"median {np.median(shares):.3f}, most {max(shares):.2f}, n=20"
    )


def character_errors(ink: np.ndarray, text: str) -> int:
    """The edit distance of what Tesseract reads from `text`, without white space."""
    Image.fromarray(~ink).save(stream := io.BytesIO(), "png")
    command = ["tesseract", "-", "-", "--psm", "6"]
    read = subprocess.run(command, input=stream.getvalue(), capture_output=True, check=True).stdout.decode()
    wanted = np.array(list("".join(text.split())))
    distances = steps = np.arange(len(wanted) + 1)
    for letter in "".join(read.split()):
        direct = np.r_[distances[0] + 1, np.minimum(distances[1:] + 1, distances[:-1] + (wanted != letter))]
        distances = np.minimum.accumulate(direct - steps) + steps
    return int(distances[-1])


def reading(_: Path, kind: str) -> Iterator[Figure]:
    pages = generated(kind, _EMS[2:4], 3)
    errors = [
        [
            character_errors(ink & ~measures.near_scrawl(page), page.text)
            for ink in (ours(page.pixels), otsu(gray(page.pixels)), sauvola(gray(page.pixels)))
        ]
        for page in pages
    ]
    own, *theirs = 100 * np.sum(errors, axis=0) / sum(len("".join(page.text.split())) for page in pages)
    detail = f"{own:.1f}; Otsu {theirs[0]:.1f}, Sauvola {theirs[1]:.1f}"
    yield Figure("character errors minus the better peer's, %", own - min(theirs), at_most(0), detail)


def grays(data: Path) -> list[np.ndarray]:
    return [gray(page) for which in ("2009", "held out") for page, _ in scans(data, which)]


ROWS = [
    *(Row(f"DIBCO, {which}", functools.partial(quality, which=which)) for which in _SETS),
    Row("DIBCO, held out, at half size", lambda data: quality(data, "held out", 0.5)),
    Row("DIBCO, held out, at twice the size", lambda data: quality(data, "held out", 2)),
    *(Row(f"Generated, {kind}", functools.partial(survival, kind=kind)) for kind in layout.MODERN),
    *(
        Row(f"Blank and stained, {kind}", functools.partial(blanks, kind=kind))
        for kind in ("photo", *layout.OLD)
    ),
    *(Row(f"Tesseract, {kind}", functools.partial(reading, kind=kind)) for kind in layout.MODERN),
    Race(
        "DIBCO, document=True, time",
        grays,
        ours,
        [Peer("Sauvola", sauvola, speed=at_least(2)), Peer("ISauvola", isauvola)],
    ),
    Race(
        "DIBCO, one threshold",
        grays,
        lambda page: pixclust.binarize(page).labels,
        [Peer("threshold_otsu", otsu)],
    ),
    Race(
        "8-bit gray photo of 10 MP, one threshold",
        lambda data: [gray(large_photos(data)[0])],
        lambda page: pixclust.binarize(page).labels,
        [Peer("OpenCV", opencv_otsu, speed=at_least(1.5)), Peer("threshold_otsu", otsu)],
    ),
]
