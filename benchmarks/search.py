"""Search by color

Each Corel picture is the query in turn, and the others of its class are the right answers. The peer is an
8x8x8 HSV histogram of OpenCV with the Hellinger distance. Indexing makes a new index file each time, and is
compared with a loop of `cv2.imread`, `cvtColor` and `calcHist` that stores nothing. The large index holds
Corel's signatures many times over, with noise; a query includes reading its example from a file.

The rows for other kinds of picture index PNG files, in which decoding is most of the time on both sides.
On an icon we are the slower: it is enlarged to the size that every signature is taken at, and an index of a
few files waits for the disk. A smaller index is searched beside OpenCV's histogram of the example and its
product with those of the other pictures, held in memory. Ours opens the index's file for each query, and
ranks the best 256 by a random walk, which takes a millisecond or two at any size.

Color words are checked on the colors of the xkcd survey, which its participants named. Each color whose name
ends in one of the 11 basic words is indexed as a flat picture. The families were adjusted with these in view.
"""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.colors import XKCD_COLORS
from PIL import Image, ImageOps

from benchmarks.grid import load
from benchmarks.harness import (
    PIXCLUST,
    Figure,
    Row,
    at_least,
    at_most,
    command_seconds,
    duration,
    files,
    scratch_folder,
    warm_seconds,
)
from benchmarks.harness.measuring import settle
from pixclust import ColorIndex
from pixclust.color.names import parse_color
from pixclust.search.signature import PATTERN_BYTES, signature_of
from pixclust.search.store import Entry, Store

PEERS = ("opencv-python-headless",)

_CORELS = "corel/*/*.jpg"
_N_LARGE = 100_000
_WORDS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "gray", "white")


def _histogram(path: Path) -> np.ndarray:
    hsv = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2HSV)
    return cv2.calcHist([hsv], [0, 1, 2], None, [8, 8, 8], [0, 180, 0, 256, 0, 256]).ravel()


def _precisions(paths: list[Path], rankings: list[list[Path]]) -> tuple[float, float]:
    """Precision at 10 and mean average precision, with each query left out of its own ranking."""
    right = np.array(
        [
            [found.parent == path.parent for found in ranking if found != path]
            for path, ranking in zip(paths, rankings, strict=True)
        ]
    )
    precision = right.cumsum(axis=1) / np.arange(1, len(paths))
    return precision[:, 9].mean(), ((precision * right).sum(axis=1) / right.sum(axis=1)).mean()


def _retrieval(data: Path) -> Iterator[Figure]:
    paths = files(data.resolve(), _CORELS)
    roots = np.sqrt([histogram / histogram.sum() for histogram in map(_histogram, paths)])
    theirs = _precisions(paths, [[paths[i] for i in row] for row in np.argsort(-roots @ roots.T)])
    with scratch_folder() as folder:
        index = ColorIndex(folder / "index.db")
        index.add(paths)
        ours = _precisions(paths, [[m.path for m in index.search(path, top=len(paths))] for path in paths])
    targets = {"precision at 10": 0.05, "mean average precision": 0.10}
    for (name, gain), own, other in zip(targets.items(), ours, theirs, strict=True):
        yield Figure(
            f"{name}, minus that of HSV", own - other, at_least(gain), f"{own:.3f} against {other:.3f}"
        )


def _copies(data: Path) -> Iterator[Figure]:
    paths = files(data.resolve(), _CORELS)
    with scratch_folder() as folder:
        index, copy = ColorIndex(folder / "index.db"), folder / "copy.jpg"
        index.add(paths)
        for scale, quality in ((1, 15), (0.5, 60), (0.2, 40)):
            found = []
            for path in paths[::2]:
                with Image.open(path) as picture:
                    ImageOps.scale(picture, scale).save(copy, quality=quality)
                found.append(index.search(copy, top=1)[0].path == path)
            what = f"share that find their original first, at {scale:.0%} size and quality {quality}"
            yield Figure(what, float(np.mean(found)), detail=f"n={len(found)}")


def _color_words(_: Path) -> Iterator[Figure]:
    with scratch_folder() as folder:
        said = {}
        for name, code in XKCD_COLORS.items():
            if (word := name.removeprefix("xkcd:").replace("grey", "gray").split()[-1]) in _WORDS:
                said[f"{len(said)}.png"] = word
                Image.new("RGB", (192, 128), code).save(folder / f"{len(said) - 1}.png")
        index = ColorIndex(folder / "index.db")
        index.add([folder / name for name in said])

        def precision(colors: Iterable[object]) -> float:
            """Among as many matches as there are right ones."""
            return np.mean(
                [
                    said[match.path.name] == word
                    for word, color in zip(_WORDS, colors, strict=True)
                    for match in index.search(colors=[color], top=list(said.values()).count(word))
                ]
            ).item()

        detail = f"{precision(map(parse_color, _WORDS)):.2f} by the words' CSS values, n={len(said)}"
        yield Figure("share of the matches that people gave that word", precision(_WORDS), detail=detail)


def _indexing(paths: list[Path], target: float | None = None) -> Figure:
    with scratch_folder() as folder:
        numbers = itertools.count()
        settle()
        ours = warm_seconds(lambda: ColorIndex(folder / f"{next(numbers)}.db").add(paths))[0] / len(paths)
    theirs = warm_seconds(lambda: list(map(_histogram, paths)))[0] / len(paths)
    detail = f"{duration(ours)} against {duration(theirs)} a picture, n={len(paths)}"
    return Figure("times as fast as OpenCV", theirs / ours, at_least(target) if target else None, detail)


def _indexing_large(data: Path, progressive: bool) -> Iterator[Figure]:
    with scratch_folder() as folder:
        for path in files(data, "large/*.jpg"):
            with Image.open(path) as picture:
                photo = ImageOps.fit(picture, (4000, 3000))
            photo.save(folder / path.name, quality=92, progressive=progressive)
            for number in range(3):
                (folder / f"{number}-{path.name}").write_bytes((folder / path.name).read_bytes())
        yield _indexing(sorted(folder.iterdir()), 2)


def _indexing_kind(name: str, count: int) -> Row:
    def figures(data: Path) -> Iterator[Figure]:
        with scratch_folder() as folder:
            content = cv2.imencode(".png", load(data, name))[1].tobytes()
            paths = [folder / f"{number}.png" for number in range(count)]
            for path in paths:
                path.write_bytes(content)
            yield _indexing(paths)

    return Row(f"Indexing PNGs; {name}", figures)


def _grown(path: Path, signatures: np.ndarray, size: int = _N_LARGE) -> None:
    signatures = signatures[:size]
    store, random = Store(path, create=True), np.random.default_rng(0)
    for album in range(size // len(signatures)):
        noise = random.integers(2, size=signatures.shape, dtype=np.uint8)
        folder = f"/photos/holidays and outings/album {album}"
        store.put(
            [
                (Entry(folder, f"IMG_{n:08}.jpg", "/photos", "1" * 27), s)
                for n, s in enumerate(signatures ^ noise)
            ]
        )


def _smaller_indexes(data: Path) -> Iterator[Figure]:
    example = files(data, "bsds/val/*.jpg")[0]
    signatures = np.array([signature_of(path) for path in files(data, _CORELS)])
    for size in (10, 1000, 10_000):
        roots = np.random.default_rng(0).random((size, len(_histogram(example))), np.float32)
        theirs = warm_seconds(lambda roots=roots: np.argsort(roots @ np.sqrt(_histogram(example))))[0]
        with scratch_folder() as folder:
            _grown(file := folder / "index.db", signatures, size)
            search = ColorIndex(file).search
            settle()
            by_example, by_color = (
                warm_seconds(query)[0] for query in (partial(search, example), partial(search, colors="teal"))
            )
        detail = f"{duration(by_example)} against {duration(theirs)}; by a color, {duration(by_color)}"
        yield Figure(f"{size:,} pictures: time over OpenCV's", by_example / theirs, detail=detail)


def _large_index(data: Path) -> Iterator[Figure]:
    paths, example = files(data, _CORELS), files(data, "bsds/val/*.jpg")[0]
    matrix = np.random.default_rng(0).random((_N_LARGE, PATTERN_BYTES), np.float32)
    product = warm_seconds(np.matmul, matrix, matrix[0])[0]
    del matrix
    with scratch_folder() as folder:
        _grown(file := folder / "large.db", np.array([signature_of(path) for path in paths]))
        index = ColorIndex(file)
        yield Figure("kB a picture", file.stat().st_size / len(index) / 1000, at_most(2))
        queries = {"an example": {"image": example}, "two colors": {"colors": ["teal", "orange:10%"]}}
        for name, query in queries.items():
            settle()
            seconds = warm_seconds(lambda query=query: index.search(**query))[0]
            detail = f"{duration(seconds)} against {duration(product)}"
            yield Figure(
                f"a query by {name}, in float32 matrix-vector products", seconds / product, at_most(4), detail
            )
        yield Figure(
            "the whole command, seconds", command_seconds([*PIXCLUST, "search", example, "--index", file])
        )

        def add(target: ColorIndex) -> None:
            target.add(paths)
            target.remove(paths)

        large, empty = (warm_seconds(add, each)[0] for each in (index, ColorIndex(folder / "empty.db")))
        detail = f"{duration(large)} against {duration(empty)}"
        yield Figure("adding and removing 500, over the same on an empty index", large / empty, None, detail)


ROWS = [
    Row("Corel, by example", _retrieval),
    Row("Corel, by a JPEG copy", _copies),
    Row("By a color word", _color_words),
    Row("Indexing small JPEGs (Corel)", lambda data: [_indexing(files(data, _CORELS), 1)]),
    Row("Indexing 12 MP JPEGs", lambda data: _indexing_large(data, progressive=False)),
    Row("Indexing 12 MP progressive JPEGs", lambda data: _indexing_large(data, progressive=True)),
    _indexing_kind("64x64", 200),
    *(_indexing_kind(f"0.4 MP, {kind}", 16) for kind in ("gray", "RGBA", "16-bit", "flat art", "noise")),
    _indexing_kind("20 MP", 2),
    Row("A query by example of a smaller index", _smaller_indexes),
    Row("An index of 100,000 pictures", _large_index),
]
