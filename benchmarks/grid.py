"""Other sizes, types and layouts

Each cell is one feature on one input, with its defaults. It stands beside the fastest of its peers, or else
beside a copy of the array; a command stands beside a process that only decodes the JPEG. The kinds of picture
are made from one photo of each size; flat art has 12 colors. The 12 bands are a Sentinel-2 subset of 59,000
pixels, and the 200 are Indian Pines, of 21,000. k-means races in `space="raw"`, as on pictures. Error is
the mean squared error, or for the estimator the inertia.

Where we are not twice as fast as the peer, these are the causes:

- **64x64 pixels, and a few thousand rows.** A call costs about 0.3 ms of Python before any work, where a
  peer makes one call into C. Flat art is fitted from six starts, as one start leaves up to a tenth of such
  pictures over 1% from the best. `quantize` and `regions` add stages of their own.
- **The command on one small file.** Starting Python, NumPy and LLVM's loader takes longer than pngquant's
  whole run on up to about 0.5 MP.
- **Pillow's octree.** It looks colors up in a fixed grid and fits nothing, so its error is much larger.
- **`binarize`.** Up to a megapixel, the fixed cost is most of the time. Floats have thousands of bins,
  where scikit-image has 256, and so misses the threshold by up to a level.
- **Small scenes of many bands, and hundreds of classes.** Both sides iterate on a sample of like size, and
  faiss does so with matrix products. It stops after 25 iterations; we go on, to a lower error, search a
  second time among the points that fit worst, which may be a rare class, and fit again if labeling shows
  that the sample misjudged the far pixels.
- **The estimator on blobs that lie apart.** scikit-learn is done in a few iterations. We also sort and merge
  the rows, so that their order does not matter, and check that no better minimum is near.

Some cells without a peer stand out. A full Gaussian costs the square of the bands for each pixel. Soft
methods weigh every point against every class, so with a sample that grows with K they cost more than K
times as much. Mean shift on noise finds no slope to climb, so its points wander, and its many modes make
labeling slower. A first run is mostly Numba's translation of the kernels, which is itself Python.
"""

import sys
from functools import cache, partial
from itertools import product

import cv2
import numpy as np
import skfuzzy
from PIL import Image
from skimage import filters, segmentation
from sklearn import cluster, mixture
from sklearn.datasets import make_blobs

import pixclust
from benchmarks.harness import (
    PIXCLUST,
    PNGQUANT,
    Figure,
    Row,
    at_least,
    at_most,
    command_seconds,
    command_usage,
    duration,
    files,
    rgb,
    scratch_folder,
    warm_seconds,
)
from benchmarks.harness.kmeans_peers import ours, squared_error, with_faiss, with_opencv
from benchmarks.harness.measuring import settle
from pixclust import estimators

PEERS = [
    "faiss-cpu",
    "opencv-python-headless",
    "scikit-image",
    "scikit-learn",
    "scikit-fuzzy",
    "pillow",
    "pngquant-cli",
]

K = 8

PILLOW = {"median cut": Image.Quantize.MEDIANCUT, "octree": Image.Quantize.FASTOCTREE}

#: The sizes that every kind of picture comes in, as (width, height).
SIZES = {"64x64": (64, 64), "0.4 MP": (768, 512), "2 MP": (1732, 1155), "20 MP": (5477, 3652)}

#: How each kind of picture is made from a photo.
KINDS = {
    "photo": lambda photo: photo,
    "gray": lambda photo: cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)[..., None],
    "RGBA": lambda photo: np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)]),
    "16-bit": lambda photo: photo.astype(np.uint16) << 8 | noise(photo.shape),
    "float": lambda photo: photo / np.float32(255),
    "float gray": lambda photo: cv2.cvtColor(photo / np.float32(255), cv2.COLOR_RGB2GRAY)[..., None],
    "flat art": lambda photo: noise((12, 3))[cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) // 22],
    "noise": lambda photo: noise(photo.shape),
    "Fortran order": np.asfortranarray,
    "reversed bands": lambda photo: photo[..., ::-1],
    "every other column": lambda photo: photo.repeat(2, axis=1)[:, ::2],
    "rotated": np.rot90,
    "masked": lambda photo: np.ma.masked_array(
        photo, (photo[..., 1:2] < np.median(photo[::9, ::9, 1])).repeat(3, 2)
    ),
}


def noise(shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@cache
def photo(data, size):
    path = files(data, "coco/*.jpg")[7] if size in ("64x64", "0.4 MP") else files(data, "large/*.jpg")[0]
    return cv2.resize(rgb(path), SIZES[size], interpolation=cv2.INTER_AREA)


def load(data, name):
    """The input of that name: a size and a kind, a real scene, or blobs."""
    if name == "12 bands":
        return np.array(pixclust.read(files(data, "multiband/satellite/*12band.tif")[0]).data)
    if name == "200 bands":
        return np.load(files(data, "multiband/hyperspectral/*corrected.npy")[0])
    if name == "12 bands, 6 MP":
        return np.tile(load(data, "12 bands"), (10, 10, 1))
    if name == "200 MP":
        return np.tile(photo(data, "20 MP"), (5, 2, 1))
    if name.endswith("blobs"):
        size, n_dims = map(int, name.replace(",", "").split()[:3:2])
        return make_blobs(size, n_dims, centers=K, random_state=0)[0]
    size, _, kind = name.partition(", ")
    return KINDS[kind or "photo"](photo(data, size))


def timed(job, *args):
    settle()
    return warm_seconds(job, *args)


def against(work, name, job, peers, error=None):
    """A cell with the fastest of some peers. `error(input, result)` judges both sides."""

    def figures(data):
        given = load(data, name)
        own, result = timed(job, given)
        runs = {peer: timed(run, given) for peer, run in peers.items()}
        peer = min(runs, key=lambda each: runs[each][0])
        theirs, their_result = runs[peer]
        detail = f"{duration(own)} against {duration(theirs)}"
        if error:
            detail += f"; error {error(given, result):.4g} against {error(given, their_result):.4g}"
        yield Figure(f"times as fast as {peer}", theirs / own, at_least(2), detail)

    return Row(f"{work}; {name}", figures)


def alone(work, name, job):
    """A cell without a peer, beside a copy of its input."""

    def figures(data):
        given = load(data, name)
        own, copying = timed(job, given)[0], timed(given.copy, "K")[0]
        yield Figure(
            "time over a copy's", own / copying, detail=f"{duration(own)} against {duration(copying)}"
        )

    return Row(f"{work}; {name}", figures)


def growth(work, small, large, job):
    def figures(data):
        a, b = (timed(job, load(data, name))[0] for name in (small, large))
        detail = f"{duration(b)} against {duration(a)}"
        yield Figure("time for ten times the pixels", b / a, at_most(12), detail)

    return Row(f"{work}; {small} to {large}", figures)


def command(name, *arguments, first=False):
    """The command on a JPEG, beside a process that only decodes it. A `first` run has nothing compiled."""

    def figures(data):
        with scratch_folder() as folder:
            Image.fromarray(load(data, name)).save(path := folder / "in.jpg", quality=90)
            paths = {
                "palette": [path],
                "index": [path, "--index", folder / "colors.db"],
            }.get(arguments[0], [path, "-o", folder / "out.png", "--overwrite"])
            line = [*PIXCLUST, arguments[0], *paths, *arguments[1:]]
            own = (
                command_usage(line, {"NUMBA_CACHE_DIR": folder}).seconds
                if first
                else command_seconds(line, 3)
            )
            script = "import sys, numpy, PIL.Image; numpy.asarray(PIL.Image.open(sys.argv[1]))"
            reading = command_seconds([sys.executable, "-c", script, path], 3)
        yield Figure(
            "time over reading's", own / reading, detail=f"{duration(own)} against {duration(reading)}"
        )

    return Row(f"`pixclust {' '.join(arguments)}`{', first run' * first}; {name}", figures)


def with_pngquant(name):
    """The command on one PNG."""

    def figures(data):
        with scratch_folder() as folder:
            Image.fromarray(load(data, name)).save(path := folder / "in.png")
            own = command_seconds([*PIXCLUST, "quantize", path, "-o", folder / "out.png", "--overwrite"], 3)
            theirs = command_seconds([PNGQUANT, "--force", "--ext", ".out", path], 3)
        detail = f"{duration(own)} against {duration(theirs)}"
        yield Figure("times as fast as pngquant", theirs / own, at_least(2), detail)

    return Row(f"`pixclust quantize`; {name}", figures)


@cache
def scribbles(shape):
    """Three short strokes of different classes."""
    marks = np.zeros(shape, np.uint8)
    for code in (1, 2, 3):
        marks[code * shape[0] // 4, shape[1] // 2 :][:30] = code
    return marks


def segment(k=K, **options):
    return partial(pixclust.segment, k=k, channel_axis=-1, **options)


def k_means(name, k=K):
    # OpenCV takes no sample, so it can be the faster only on few pixels or few colors.
    runs = {"faiss": with_faiss} | ({"OpenCV": with_opencv} if "64x64" in name or "flat" in name else {})
    peers = {peer: partial(run, k=k) for peer, run in runs.items()}
    every = 97 if "20 MP" in name else 1

    def error(image, result):
        pixels = image.reshape(-1, image.shape[-1])
        return squared_error(pixels[::every], (result[0], np.ravel(result[1])[::every]))

    return against(f"k-means, K={k}", name, partial(ours, k=k), peers, error)


def rows_of(image):
    return image.reshape(-1, image.shape[-1]).astype(np.float32)


def mixture_of(name):
    peer = mixture.GaussianMixture(K, reg_covar=1 / 12, random_state=0)
    peers = {"scikit-learn": lambda image: peer.fit_predict(rows_of(image).astype(float))}
    return against("GMM", name, segment(method="gmm", space="raw"), peers)


def fuzzy(name):
    peers = {"scikit-fuzzy": lambda image: skfuzzy.cmeans(rows_of(image).T, K, 2, 0.005, 100, seed=0)}
    return against("fuzzy c-means", name, segment(method="fcm", space="raw"), peers)


def mean_shift(name):
    peer = cluster.MeanShift(bandwidth=30, bin_seeding=True)
    job = segment("auto", method=pixclust.MeanShift(30), space="raw")
    return against("mean shift", name, job, {"scikit-learn": lambda image: peer.fit(rows_of(image))})


def pillow(colors, method):
    return {f"Pillow's {method}": lambda image: Image.fromarray(image).quantize(colors, PILLOW[method])}


def palette(name, method):
    """Each palette is judged by the error of giving pixels their nearest color, in RGB."""

    def error(image, result):
        colors = (
            result.colors
            if isinstance(result, pixclust.Palette)
            else np.reshape(result.getpalette(), (-1, 3))
        )
        return np.square(rows_of(image)[::7, None] - colors[:K]).sum(axis=2).min(axis=1).mean()

    return against(
        "palette", name, partial(pixclust.palette, colors=K, space="raw"), pillow(K, method), error
    )


def otsu(name):
    peers = {"scikit-image": lambda image: image > filters.threshold_otsu(image)}
    if "float" not in name:
        peers["OpenCV"] = lambda image: cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)
    return against("binarize", name, lambda image: pixclust.binarize(image[..., 0]).labels, peers)


def regions(name):
    peers = {"felzenszwalb": lambda image: segmentation.felzenszwalb(image, 600, 0.8, 200)}
    return against("regions", name, pixclust.regions, peers)


def quantize(name, method, colors=256):
    """Undithered, as Pillow's is."""

    def error(image, result):
        picture = result.to_pil() if isinstance(result, pixclust.Quantized) else result
        return np.square(np.asarray(picture.convert("RGB"))[::3, ::3] - image[::3, ::3].astype(float)).mean()

    job = partial(pixclust.quantize, colors=colors, dither="none", space="raw")
    return against(f"quantize to {colors}", name, job, pillow(colors, method), error)


def estimator(name):
    peers = {"scikit-learn": cluster.KMeans(K, random_state=0).fit}
    return against("the KMeans estimator", name, estimators.KMeans(K).fit, peers, lambda _, fit: fit.inertia_)


OPTIONS = {
    "oklab": segment(space="oklab"),
    "ycbcr": segment(space="ycbcr"),
    "standard": segment(space="standard"),
    "chroma": segment(space="chroma"),
    "smooth=3": segment(smooth=3),
    "min_region=50": segment(min_region=50),
    "exact=True": segment(exact=True),
    'ignore="white"': segment(ignore="white"),
    "trim=0.05": segment(method=pixclust.KMeans(trim=0.05)),
    "k-means++": segment(method=pixclust.KMeans("k-means++")),
}
METHODS = {
    "k-means": segment(),
    "GMM": segment(method="gmm"),
    "fuzzy c-means": segment(method="fcm"),
    "mean shift": segment("auto", method="meanshift"),
}
RULES = {f'k="{rule}"': segment(rule) for rule in ("auto", "xmeans", "gmeans", "roughset")}
JOBS = {
    "regions": pixclust.regions,
    "binarize, document=True": partial(pixclust.binarize, document=True),
    "quantize": pixclust.quantize,
    "palette": pixclust.palette,
}
FEATURES = {
    'features="context"': segment(features="context"),
    'features="texture"': segment(features="texture"),
    "flatten=True": segment(flatten=True),
    "examples": lambda image: pixclust.segment(image, examples=scribbles(image.shape[:2]), channel_axis=-1),
    "objects, split": lambda image: (
        pixclust.segment(image, 2, channel_axis=-1).objects(1, split=True).table()
    ),
}
SWATCHES = noise((4096, 3))
QUANTIZING = {
    'dither="ordered"': partial(pixclust.quantize, dither="ordered"),
    'colors="auto"': partial(pixclust.quantize, colors="auto"),
    "bits=4": partial(pixclust.quantize, bits=4),
    "a given palette of 16": partial(pixclust.quantize, palette=SWATCHES[:16]),
    "256 of 4,096 given colors": partial(pixclust.quantize, colors=256, palette=SWATCHES),
}
COMMANDS = [
    *("segment -k 8 --features context", "segment -k 8 --features texture", "segment -k 8 --flatten"),
    *("segment", "segment -k 8", "segment -k 8 --method gmm", "segment -k 8 --method fcm"),
    *(
        "segment --method meanshift",
        "regions",
        "binarize",
        "binarize --document",
        "quantize",
        "palette",
        "index",
    ),
]
HARD = ["20 MP", "20 MP, noise", "12 bands, 6 MP", "200 bands"]

ROWS = [
    *(k_means(f"64x64, {kind}") for kind in ("photo", "gray", "flat art", "noise")),
    *(k_means("64x64", k) for k in (2, 64)),
    *(k_means(f"0.4 MP, {kind}") for kind in KINDS if kind not in ("RGBA", "masked")),
    *(k_means("0.4 MP", k) for k in (2, 256, 1024)),
    k_means("0.4 MP, noise", 256),
    *(k_means(name, k) for name in ("12 bands", "200 bands") for k in (K, 64)),
    *(k_means(f"20 MP, {kind}") for kind in ("noise", "Fortran order")),
    *(mixture_of(name) for name in ("64x64", "64x64, noise", "12 bands")),
    *(fuzzy(name) for name in ("64x64", "12 bands")),
    *(mean_shift(name) for name in ("64x64", "64x64, noise")),
    *(palette(*case) for case in product(("64x64", "0.4 MP", "0.4 MP, flat art", "2 MP, noise"), PILLOW)),
    *(otsu(f"{size}, {kind}") for size in ("64x64", "0.4 MP", "20 MP") for kind in ("gray", "float gray")),
    *(regions(name) for name in ("64x64", "0.4 MP, flat art", "0.4 MP, noise")),
    *(
        quantize(*case)
        for case in product(("64x64", "0.4 MP", "0.4 MP, flat art", "0.4 MP, noise", "20 MP"), PILLOW)
    ),
    *(estimator(f"{shape} blobs") for shape in ("200 x 2", "2,000 x 8", "20,000 x 16", "200,000 x 3")),
    *(alone("k-means", f"20 MP, {kind}", segment()) for kind in list(KINDS)[1:] if kind != "noise"),
    alone("k-means, K=1024", "20 MP", segment(1024)),
    *(alone(work, name, job) for work, job in (METHODS | RULES).items() for name in HARD),
    *(alone(work, "20 MP", job) for work, job in OPTIONS.items()),
    *(alone(work, name, job) for work, job in FEATURES.items() for name in ("64x64", "0.4 MP", "12 bands")),
    *(growth(work, "2 MP", "20 MP", job) for work, job in FEATURES.items()),
    *(alone(work, name, job) for work, job in JOBS.items() for name in HARD[:2]),
    *(
        alone(f"{method}, K={k}", "0.4 MP", segment(k, method=method))
        for method in ("gmm", "fcm")
        for k in (2, 64, 1024)
    ),
    *(
        alone(f"quantize, {work}", name, job)
        for work, job in QUANTIZING.items()
        for name in ("0.4 MP", "0.4 MP, noise")
    ),
    *(growth(work, "2 MP", "20 MP", job) for work, job in (METHODS | JOBS).items()),
    *(
        growth(work, "20 MP", "200 MP", job)
        for work, job in (METHODS | JOBS | {'k="auto"': segment("auto")}).items()
    ),
    *(command(size, *arguments.split()) for arguments in COMMANDS[:-1] for size in ("64x64", "20 MP")),
    *(command("0.4 MP", *arguments.split(), first=True) for arguments in COMMANDS),
    *(with_pngquant(size) for size in ("64x64", "0.4 MP", "2 MP")),
]
