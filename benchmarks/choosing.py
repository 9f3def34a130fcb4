"""Choosing K

The images with a known K (1 to 12) come from `benchmarks/harness/known_k.py`: a layout, a palette, and noise,
shading or JPEG. The rule's constants were not tuned on the held-out kinds, nor on BSDS val. K is stable on a
photo if, at half size, at double size and at JPEG quality 50, it is within 1 of the original's. A photo loses
a color if the pixels more than 25 from their class's mean in CIELAB's a and b, opened by 3x3, hold a
connected patch above 0.2% of it.
"""

import functools
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import pixclust
from benchmarks.harness import (
    Figure,
    Peer,
    Race,
    Row,
    at_least,
    at_most,
    duration,
    files,
    large_photos,
    rgb,
    warm_seconds,
)
from benchmarks.harness.known_k import HELD_OUT, TUNED, known_image
from benchmarks.harness.rows import Target

PEERS = ["scikit-learn", "scikit-image"]

#: Not a seed that the rule was tuned on.
SEED = 11


def bsds(data: Path) -> list[np.ndarray]:
    return [rgb(path) for path in files(data, "bsds/val/*.jpg")]


def known(kinds: tuple, data: Path) -> Iterator[Figure]:
    layouts, spoilers = kinds
    right = {
        spoil.__name__.replace("_", " "): [
            pixclust.segment(_image(known_image(spoil, draw, k, SEED))).k == k
            for draw, k in itertools.product(layouts, range(1, 13))
        ]
        for spoil in spoilers
    }
    detail = ", ".join(f"{name} {sum(hits)}/{len(hits)}" for name, hits in right.items())
    yield Figure("right K, %", 100 * np.mean(list(right.values())), at_least(95), detail)


def _image(pixels: np.ndarray) -> pixclust.Image:
    return pixclust.read(pixels, channel_axis=-1 if pixels.ndim == 3 else None)


def _variants(photo: np.ndarray) -> list[np.ndarray]:
    picture = Image.fromarray(photo)
    picture.save(stream := io.BytesIO(), "JPEG", quality=50)
    half = picture.resize((picture.width // 2, picture.height // 2), Image.Resampling.LANCZOS)
    double = picture.resize((picture.width * 2, picture.height * 2), Image.Resampling.BICUBIC)
    return [np.array(each) for each in (picture, half, double, Image.open(stream))]


def stability(data: Path) -> Iterator[Figure]:
    targets = {"auto": 95, "xmeans": 85, "gmeans": 75}
    found = [
        [[pixclust.segment(each, rule).k for each in variants] for rule in targets]
        for variants in map(_variants, bsds(data))
    ]
    for (rule, target), ks in zip(targets.items(), np.transpose(found, (1, 0, 2)), strict=True):
        stable = (np.abs(ks - ks[:, :1]) <= 1).all(axis=1)
        yield Figure(f"{rule}: K is stable, %", 100 * stable.mean(), at_least(target), f"n={len(ks)}")
        yield Figure(
            f"{rule}: median K", np.median(ks[:, 0]), Target(3, 12), f"{ks[:, 0].min()} to {ks[:, 0].max()}"
        )


def largest_lost_patch(photo: np.ndarray, labels: np.ndarray) -> float:
    """The share of the photo in its largest patch that is over 25 from its class's mean in a and b."""
    from scipy import ndimage
    from skimage.color import rgb2lab

    chroma = rgb2lab(photo)[..., 1:]
    for label in np.unique(labels):
        chroma[labels == label] -= chroma[labels == label].mean(axis=0)
    square = np.ones((3, 3), bool)
    patches = ndimage.label(ndimage.binary_opening(np.linalg.norm(chroma, axis=2) > 25, square), square)[0]
    return float(np.bincount(patches.ravel())[1:].max(initial=0) / labels.size)


def lost_colors(data: Path) -> Iterator[Figure]:
    # The rule was tuned on the photos between those taken from Kodak and COCO.
    for name, photos in {
        "Kodak": map(rgb, files(data, "kodak/*.png")[1::2]),
        "COCO": map(rgb, files(data, "coco/*.jpg")[1::2]),
        "BSDS val": bsds(data),
    }.items():
        results = [(photo, pixclust.segment(photo)) for photo in photos]
        lost = [largest_lost_patch(photo, result.labels) > 0.002 for photo, result in results]
        detail = f"n={len(lost)}, median K {np.median([result.k for _, result in results]):g}"
        yield Figure(f"{name}: photos that lose a color, %", 100 * np.mean(lost), at_most(10), detail)


def with_sklearn(photo: np.ndarray) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(8, n_init=1, random_state=0).fit(photo.reshape(-1, 3).astype(np.float32)).labels_


def cost_of_choosing(data: Path) -> Iterator[Figure]:
    photo = large_photos(data)[-1]
    for rule in ("auto", "xmeans", "gmeans", "roughset"):
        chosen, result = warm_seconds(pixclust.segment, photo, rule)
        given = warm_seconds(pixclust.segment, photo, result.k)[0]
        detail = f"{duration(chosen)} against {duration(given)}, K={result.k}"
        yield Figure(
            f"{rule}: time over that of k-means with its K given", chosen / given, at_most(2), detail
        )


def rough_starts(data: Path) -> Iterator[Figure]:
    ratios, rounds = [], []
    for photo in bsds(data)[::4]:
        faint = (np.array(Image.fromarray(photo).convert("L")) / 255 * 60 + 100).round().astype(np.uint8)
        rough = pixclust.segment(faint, "roughset")
        randoms = [
            pixclust.segment(faint, rough.k, method=pixclust.KMeans("random"), seed=n) for n in range(10)
        ]
        ratios.append(rough.inertia / np.mean([each.inertia for each in randoms]))
        rounds.append([len(rough.history) - 1, np.mean([len(each.history) - 1 for each in randoms])])
    ours, theirs = np.mean(rounds, axis=0)
    yield Figure(
        "squared error, over the mean of 10 random starts",
        np.exp(np.log(ratios).mean()),
        None,
        f"n={len(ratios)}",
    )
    yield Figure("iterations, over theirs", ours / theirs, None, f"{ours:.1f} against {theirs:.1f}")


ROWS = [
    Row("Known K, the kinds tuned on", functools.partial(known, TUNED)),
    Row("Known K, held-out kinds", functools.partial(known, HELD_OUT)),
    Row("Colors kept", lost_colors),
    Row("Stability on BSDS val", stability),
    Race(
        "Automatic K on BSDS val",
        inputs=lambda data: bsds(data)[::4],
        ours=pixclust.segment,
        peers=[Peer("one scikit-learn fit with K=8", with_sklearn, speed=at_least(3))],
    ),
    Row("Choosing at 20 MP", cost_of_choosing),
    Row("Rough-set start, gray photos squeezed into 60 levels", rough_starts),
]
