"""Every way to reach pixclust, behind the same three calls: `segment`, `save` and `palette`.

A source is a file's name, or an array that is 2-D or has its bands last. A method is named, and its own
options stand beside it, as in `method="fcm", m=1.5`. Whatever is refused raises a `PixclustError`.
"""

import json
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image

import pixclust
from pixclust import estimators
from pixclust.cli import run
from pixclust.cluster.registry import method_type
from pixclust.controls.table import from_keywords
from pixclust.image.rasters import load
from pixclust.runtime.threads import using_threads

JOBS = ["segment", "binarize", "regions", "quantize"]
ESTIMATORS = {"kmeans": estimators.KMeans, "gmm": estimators.GaussianMixture, "fcm": estimators.FuzzyCMeans}
OF_A_METHOD = ("init", "max_iter", "trim", "m")


class Classes(NamedTuple):
    labels: np.ndarray
    centers: np.ndarray
    inertia: float
    model: Any
    reason: str | None
    memberships: Callable[[], np.ndarray]

    @classmethod
    def of(cls, seg):
        reason = seg.choice and seg.choice.reason
        labels = np.asarray(seg.labels)
        return cls(labels, seg.centers, seg.inertia, seg.model, reason, lambda: np.asarray(seg.memberships()))


def own_options(options):
    return {name: options.pop(name) for name in OF_A_METHOD if name in options}


def as_file(source, suffix=".npy"):
    """An array as a file. Only a TIFF can say that many channels are bands."""
    if isinstance(source, str):
        return source
    if source.ndim == 3 and source.shape[2] == 4 and source.dtype == np.uint8:
        Image.fromarray(source).save(name := "array.png")
    elif source.size == 0 or (suffix == ".npy" and source.ndim < 4 and np.prod(source.shape[2:]) < 4):
        np.save(name := "array.npy", source)
    else:
        is_rgb = source.shape[2:] == (3,) and source.dtype == np.uint8
        axes = {2: "YX", 3: "YXS", 4: "ZYXS"}[source.ndim]
        layout = {"photometric": "rgb" if is_rgb else "minisblack", "metadata": {"axes": axes}}
        contiguous = "contig" if source.ndim == 3 else None
        tifffile.imwrite(name := "array.tif", source, tile=(48, 64), planarconfig=contiguous, **layout)
    return name


def read_labels(name):
    return tifffile.imread(name) if name.endswith(".tif") else np.asarray(Image.open(name))


class Arrays:
    """The functions, on NumPy arrays and on files."""

    def __init__(self, request):
        self.fixture = request.getfixturevalue

    def given(self, source):
        """What the functions get, and the options that go with it."""
        return source, {"channel_axis": -1} if np.ndim(source) > 2 else {}

    def call(self, job, source, **options):
        if own := own_options(options):
            options["method"] = method_type(options["method"])(**own)
        if "k_max" in options:
            options["k"] = pixclust.Auto(k_max=options.pop("k_max"))
        image, reading = self.given(source)
        return getattr(pixclust, job)(image, **reading, **options)

    def segment(self, source, **options):
        return Classes.of(self.call("segment", source, **options))

    def save(self, job, source, target, **options):
        self.call(job, source, **options).save(target)
        return target

    def palette(self, source, colors):
        found = self.call("palette", source, colors=colors)
        return dict(zip(found.hex, found.shares, strict=True))


class Chunks(Arrays):
    """Dask arrays on threads, with a chunk of one row, an empty chunk, and the bands apart."""

    def cut(self, array):
        rows, *middle, last = array.shape
        chunks = [(1, 0, rows // 3, rows - 1 - rows // 3) if rows else -1, *[-1] * len(middle), last // 2 + 1]
        return da.from_array(array, tuple(chunks), name=False)

    def given(self, source):
        if not isinstance(source, str):
            return self.cut(source), super().given(source)[1]
        image = pixclust.read(source)
        return replace(image, data=self.cut(load(image.data, len(image.shape)))), {}


class Cluster(Chunks):
    """The same, on a cluster."""

    def __init__(self, request):
        super().__init__(request)
        self.fixture("connected")


class Labeled(Arrays):
    """xarray, with the bands first. A GeoTIFF is opened by rioxarray, in its default chunks."""

    def given(self, source):
        if isinstance(source, str):
            import rioxarray

            return rioxarray.open_rasterio(source, chunks=True), {}
        dims = {2: ("y", "x"), 3: ("y", "x", "band"), 4: ("z", "y", "x", "band")}[source.ndim]
        return xarray.DataArray(source, dims=dims).transpose("band", ..., missing_dims="ignore"), {}


class Windows(Arrays):
    """Tiled files, treated as if neither they nor their labels fitted in memory."""

    def __init__(self, request):
        super().__init__(request)
        for name in ("io.reading.IN_MEMORY_BYTES", "image.backends.storage._MOST_BYTES_IN_MEMORY"):
            self.fixture("monkeypatch").setattr(f"pixclust.{name}", 0)

    def given(self, source):
        return as_file(source, ".tif"), {}


class Lists(Arrays):
    """A list that shares a model or a palette: the halves of an array, or a file twice."""

    def given(self, source):
        is_whole = isinstance(source, str) or len(source) < 2
        return [source] * 2 if is_whole else np.array_split(source, 2), super().given(source)[1]

    def segment(self, source, **options):
        if "mask" in options:
            options["mask"] = self.given(options["mask"])[0]
        parts = [Classes.of(seg) for seg in self.call("segment", source, **options)]
        if isinstance(source, str) or len(source) < 2:
            return parts[1]
        return parts[0]._replace(
            labels=np.concatenate([part.labels for part in parts]),
            inertia=sum(part.inertia for part in parts),
            memberships=lambda: np.concatenate([part.memberships() for part in parts]),
        )

    def save(self, job, source, target, **options):
        made = self.call(job, as_file(source), **options)
        (made if job == "palette" else made[1]).save(target)
        return target


class Applied(Arrays):
    """A model that was saved and loaded."""

    def call(self, job, source, **options):
        super().call(job, source, **options).model.save("model.json")
        image, reading = self.given(source)
        kept = {name: options[name] for name in ("mask", "threads") if name in options}
        return pixclust.load_model("model.json").apply(image, **reading, **kept)


class Command(Arrays):
    def record(self, job, source, *words, **options):
        if own := own_options(options):
            options["method"] += ":" + ",".join(f"{name}={value}" for name, value in own.items())
        if "mask" in options:
            np.save("mask.npy", options["mask"])
            options["mask"] = "mask.npy"
        if "palette" in options:
            pixclust.Palette(np.array(options["palette"])).save("given.gpl")
            options["palette"] = "given.gpl"
        for name, value in options.items():
            flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
            words += (flag,) if value is True else (flag, str(value))
        capsys = self.fixture("capsys")
        status = run([job, as_file(source), *words, "--json", "--quiet"])
        out, err = capsys.readouterr()
        if status:
            (line,) = err.splitlines()
            raise pixclust.PixclustError(line)
        for line in err.splitlines():
            warnings.warn(line, pixclust.PixclustWarning, stacklevel=1)
        return json.loads(out)

    def segment(self, source, **options):
        def made(*words):
            return self.record("segment", source, "-o", "labels.tif", "--overwrite", *words, **options)

        def memberships():
            made("--memberships", "memberships.npy")
            return np.load("memberships.npy")

        found = made("--save-model", "model.json")
        figures = np.array(found["centers"]), found["inertia"], pixclust.load_model("model.json")
        return Classes(read_labels("labels.tif"), *figures, found.get("reason"), memberships)

    def save(self, job, source, target, **options):
        self.record(job, source, "-o", target, "--overwrite", **options)
        return target

    def palette(self, source, colors):
        found = self.record("palette", source, colors=colors)
        return dict(zip(found["hex"], found["shares"], strict=True))


class Page(Arrays):
    """The explorer's server: a file is dropped on the page, and the result is downloaded."""

    def open(self, source):
        """The session that holds the source."""
        name = as_file(source)
        self.ask({"kind": "open", "name": name}, Path(name).read_bytes())
        return self.fixture("served")[1]

    def send(self, request, upload):
        head = json.dumps(request).encode()
        body = self.fixture("served")[0].post("api", content=len(head).to_bytes(4) + head + upload).content
        end = 4 + int.from_bytes(body[:4])
        return json.loads(body[4:end])["content"], body[end:]

    def ask(self, request, upload=b""):
        content, buffer = self.send(request, upload)
        if "error" in content:
            assert not content["error"].startswith("Unexpected")
            raise pixclust.PixclustError(content["error"])
        for note in content.get("notes", ()):
            warnings.warn(note, pixclust.PixclustWarning, stacklevel=1)
        return content, buffer

    def download(self, view, source, iteration=None, **settings):
        """The name of the file, and the library's result."""
        session = self.open(source)
        image = session.opened.describe()
        request = {"image": image["key"], "view": view, "settings": from_keywords(view, settings)}
        request |= {"iteration": iteration, "patch": {"plane": 0, "x": 0, "y": 0}}
        self.ask(request | {"kind": "result"})
        content, buffer = self.ask(request | {"kind": "download"})
        Path(content["name"]).write_bytes(buffer)
        return content["name"], session.opened.result(session.recipe)

    def segment(self, source, max_iter=None, **settings):
        if settings.get("method") == "meanshift":
            settings.pop("k", None)
        name, seg = self.download("segment", source, max_iter, **settings)
        return Classes.of(seg)._replace(labels=read_labels(name))

    def save(self, job, source, target, **settings):
        if job == "quantize":
            settings = {"colors": 256, "format": Path(target).suffix[1:]} | settings
        name = self.download(job, source, **settings)[0]
        return str(Path(name).replace(Path(target).with_suffix(Path(name).suffix)))


class Widget(Page):
    """The explorer in a notebook, given an array or a path."""

    def open(self, source):
        if np.ndim(source) > 2:
            alpha = source.shape[2:] == (4,) or None
            source = pixclust.read(source, channel_axis=-1, alpha=alpha)
        self.widget = pixclust.explore(source, k=1)
        return self.widget._session

    def send(self, request, upload):
        sent = []
        self.widget.send = lambda *message: sent.extend(message)
        self.widget._handle_custom_msg({"id": 0, "request": request}, [])
        return sent[0]["content"], b"".join(sent[1])


class Estimators(Arrays):
    """The pixels as the rows of a table."""

    def segment(self, source, k="auto", method="kmeans", seed=0, threads=None, mask=None, space="raw", **own):
        if method == "meanshift":
            estimator = estimators.MeanShift()
        elif k == "auto":
            estimator = estimators.AutoCluster()
        else:
            estimator = ESTIMATORS[method](k)
        shape = source.shape[:-1] if source.ndim > 2 else source.shape
        rows = source.reshape(np.prod(shape), -1)
        with using_threads(threads), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(distinct rows|before it converged)")
            estimator.set_params(random_state=seed, **own)
            estimator.fit(rows, sample_weight=None if mask is None else mask.ravel())
        return Classes(
            estimator.labels_.reshape(shape),
            estimator.cluster_centers_,
            estimator.inertia_,
            estimator._classes,
            estimator.choice_.reason if hasattr(estimator, "choice_") else None,
            lambda: estimator.predict_proba(rows).reshape(*shape, -1),
        )


INTERFACES = {
    kind.__name__.lower(): kind
    for kind in (Arrays, Chunks, Cluster, Labeled, Windows, Lists, Applied, Command, Page, Widget, Estimators)
}

#: The explorer has no masks, no given palettes, and only some options of each method.
EXPLORER = ("page", "widget")


def through(*, but=(), **variants):
    """Run a test through every interface, but those to which it cannot apply.

    One keyword may list the variants of an argument. Arrays get them all, and the other interfaces take
    turns, unless `EVERY_VARIANT=1` is set.
    """
    names = [name for name in INTERFACES if name not in but]
    if not variants:
        return pytest.mark.parametrize("via", names, indirect=True)
    ((argument, values),) = variants.items()
    pairs = [
        (name, value)
        for turn, name in enumerate(names)
        for value in (
            values if name == "arrays" or os.getenv("EVERY_VARIANT") else [values[turn % len(values)]]
        )
    ]
    return pytest.mark.parametrize(("via", argument), pairs, indirect=["via"])
