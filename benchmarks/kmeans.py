"""k-means

The job is to fit and label an array in memory, with `space="raw"`. The peers are
`faiss.Kmeans(niter=25)` and its search, scikit-learn's default `KMeans`, and `cv2.kmeans` with one k-means++
start, up to 100 iterations and a tolerance of 0.2. Their time includes the conversion to float32 that they
need. Error is recomputed over all pixels. The Kodak and the large photos, Indian Pines and Samson were tuned
on, COCO's photos served for profiling, and those of BSDS val were held out. The embeddings are generated:
smooth random fields through a random network, with noise, scaled to unit length.

The command is timed from start to exit, beside a script that opens the same PNG with Pillow, fits
scikit-learn's `KMeans(8)` and saves the labels. Its first run has an empty cache of compiled kernels.
"""

import sys
from functools import partial

import cv2
import numpy as np
from sklearn.cluster import KMeans

import pixclust
from benchmarks.harness import (
    PIXCLUST,
    Figure,
    Peer,
    Row,
    at_least,
    at_most,
    command_seconds,
    command_usage,
    duration,
    extra_megabytes,
    files,
    geometric_mean,
    kodak,
    large_photos,
    rgb,
    scratch_folder,
    warm_seconds,
)
from benchmarks.harness.kmeans_peers import race, with_faiss, with_opencv, with_scikit_learn

PEERS = ["faiss-cpu", "scikit-learn", "opencv-python-headless"]

SCRIPT = """
import sys
import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
pixels = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
labels = KMeans(8, random_state=0).fit_predict(pixels.reshape(-1, 3).astype(np.float32))
Image.fromarray(labels.reshape(pixels.shape[:2]).astype(np.uint8)).save(sys.argv[2])
"""


def on_kodak(k, most_slow_inputs):
    return race(
        "Kodak photos",
        kodak,
        k,
        Peer("faiss", with_faiss, at_least(6), at_most(1)),
        Peer("scikit-learn", with_scikit_learn, at_least(100), at_most(1), most_slow_inputs),
        Peer("OpenCV", with_opencv, most_inputs=4),
    )


def beside_faiss(name, inputs, k, speed):
    return race(name, inputs, k, Peer("faiss", with_faiss, at_least(speed), at_most(1)))


def photos(pattern, size):
    return lambda data: [
        cv2.resize(rgb(path), size, interpolation=cv2.INTER_AREA) for path in files(data, pattern)[::5]
    ]


def cubes(data):
    names = ("Indian_pines_corrected", "samson")
    return [np.ascontiguousarray(np.load(data / f"multiband/hyperspectral/{name}.npy")) for name in names]


def embeddings(_):
    random = np.random.default_rng(1)
    normal = partial(random.standard_normal, dtype=np.float32)
    sides = (6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
    fields = [cv2.resize(normal((side, side)), (1024, 1024), interpolation=cv2.INTER_CUBIC) for side in sides]
    values = np.tanh(np.dstack(fields) @ normal((12, 48)) / 2) @ normal((48, 64)) / 7
    values += normal(values.shape) / 10
    return [values / np.linalg.norm(values, axis=-1, keepdims=True)]


def cost_of_lab(inputs, most):
    def figures(data):
        images = inputs(data)
        lab, raw = (
            geometric_mean(
                warm_seconds(partial(pixclust.segment, image, 8, space=space))[0] for image in images
            )
            for space in ("lab", "raw")
        )
        detail = f"{duration(lab)} against {duration(raw)}, n={len(images)}"
        yield Figure("time in Lab over time in raw", lab / raw, at_most(most), detail)

    return figures


def whole_command(data):
    photos = files(data, "kodak/*.png")[::8]
    with scratch_folder() as folder:
        output = folder / "classes.png"
        commands = [(*PIXCLUST, "segment", photo, "-k", 8, "-o", output, "--overwrite") for photo in photos]
        script = geometric_mean(
            command_seconds([sys.executable, "-c", SCRIPT, photo, output], 3) for photo in photos
        )
        for what, seconds, most in [
            ("`segment`", geometric_mean(map(command_seconds, commands)), 0.6),
            ("`pixclust --help`", command_seconds([*PIXCLUST, "--help"]), 0.12),
            ("the first run", command_usage(commands[0], {"NUMBA_CACHE_DIR": folder}).seconds, 8),
        ]:
            detail = f"{duration(seconds)} against {duration(script)}"
            yield Figure(f"time of {what} over the script's", seconds / script, at_most(most), detail)


def memory(data):
    image = large_photos(data)[-1]
    n_pixels = image.shape[0] * image.shape[1]
    with scratch_folder() as folder:
        np.save(path := folder / "photo.npy", image)
        setup = f"import numpy, pixclust; image = numpy.load({str(path)!r})"
        for k in (8, 64):
            extra = extra_megabytes(setup, f"pixclust.segment(image, {k})") - n_pixels / 1e6
            detail = f"{n_pixels / 1e6:.0f} MP; loading pixclust included"
            yield Figure(f"MB beyond the input and the labels, K={k}", extra, at_most(150), detail)


def agreement_with_lloyd(data):
    gaps = []
    for path in files(data, "kodak/*.png")[::6]:
        image = rgb(path)
        pixels = image.reshape(-1, 3).astype(float)
        # Off the integer grid, no pixel is equally near two starting centers.
        random = np.random.default_rng(0)
        start = random.choice(pixels, 8) + random.uniform(-0.5, 0.5, (8, 3))
        theirs = KMeans(8, init=start, n_init=1, max_iter=20, tol=0).fit(pixels).cluster_centers_
        method = pixclust.KMeans(init=start, max_iter=20, tol=0)
        ours = pixclust.segment(image, 8, method=method, space="raw", exact=True).centers
        gaps.append(np.abs(theirs[:, None] - ours).max(axis=2).min(axis=1).max())
    yield Figure(
        "largest gap to scikit-learn's centers", max(gaps), at_most(0.02), f"20 iterations, n={len(gaps)}"
    )


ROWS = [
    on_kodak(8, None),
    on_kodak(64, 12),
    *(
        beside_faiss(f"{name} photos of {label}", photos(pattern, size), k, speed=speed)
        for name, pattern in (("COCO", "coco/*.jpg"), ("BSDS", "bsds/val/*.jpg"))
        for label, size, k, speed in (
            ("0.4 MP", (768, 512), 8, 6),
            ("0.4 MP", (768, 512), 64, 6),
            ("64x64", (64, 64), 8, 2),
        )
    ),
    beside_faiss("10 to 20 MP", large_photos, 8, speed=50),
    beside_faiss("10 to 20 MP", large_photos, 64, speed=25),
    *(beside_faiss("Cubes of 156 and 200 bands", cubes, k, speed=2) for k in (8, 64)),
    *(beside_faiss("1 MP of 64 float bands", embeddings, k, speed=4) for k in (8, 64)),
    Row("Lab on Kodak photos, K=8", cost_of_lab(kodak, 2)),
    Row("Lab on 10 to 20 MP, K=8", cost_of_lab(large_photos, 2.5)),
    Row("The command on a Kodak PNG, K=8", whole_command),
    Row("Memory", memory),
    Row("`exact=True` from given centers", agreement_with_lloyd),
]
