"""Uneven light

Known light is put on real images, and `flatten=True` must take it out, with one setting throughout.

The MNI volume is multiplied by smooth fields that span 0.8 to 1.2 and 0.6 to 1.4 inside the
brain, and gets noise. The peer is SimpleITK's N4 with its defaults, on the volume shrunk by 2, before the
same `segment`. The nuclei are put on a gray ground under four kinds of 3-fold falloff. The plant photos are
spread over 5 stops, with casts of up to 30% in each band, in linear light.

Tiles of one satellite scene share their light, so none of them should change.

The constants were chosen on other fields over this volume, and on these nuclei, plants and scenes.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import pixclust
from benchmarks.harness import (
    Figure,
    Row,
    at_least,
    at_most,
    duration,
    files,
    kodak,
    large_photos,
    warm_seconds,
)
from pixclust.color.transforms import decode_srgb, encode_srgb

PEERS = ["SimpleITK"]


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (found & truth).sum() / (found.sum() + truth.sum()))


def labeled(data: Path, folder: str, mode: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each image of a folder, and its mask."""
    return [
        (
            np.array(Image.open(path.with_name(path.name.replace("_labels", ""))).convert(mode)),
            np.array(Image.open(path)) > 0,
        )
        for path in files(data, f"{folder}/*_labels.png")
    ]


def biased(t1: np.ndarray, brain: np.ndarray, amplitude: float, seed: int) -> np.ndarray:
    """The volume under a random field from 1 - `amplitude` to 1 + `amplitude`, with noise."""
    random = np.random.default_rng(seed)
    field = random.normal(size=(3, 3, 3))
    for side in t1.shape:
        field = np.tensordot(
            field, np.exp(-np.square(np.linspace(0, 2, side) - np.arange(3)[:, None])), (0, 0)
        )
    field = 1 - amplitude + 2 * amplitude * (field - field[brain].min()) / np.ptp(field[brain])
    return abs(t1 * field + random.normal(0, 3, t1.shape)).astype(np.float32)


def after_n4(volume: np.ndarray, brain: np.ndarray) -> np.ndarray:
    import SimpleITK

    image, mask = SimpleITK.GetImageFromArray(volume), SimpleITK.GetImageFromArray(brain.astype(np.uint8))
    n4 = SimpleITK.N4BiasFieldCorrectionImageFilter()
    n4.Execute(SimpleITK.Shrink(image, [2] * 3), SimpleITK.Shrink(mask, [2] * 3))
    return volume / np.exp(SimpleITK.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image)))


def mri(data: Path, amplitude: float, seed: int) -> Iterator[Figure]:
    atlas = np.load(files(data, "mri/*.npz")[0])
    truth = atlas["labels"]
    volume = biased(atlas["t1"], truth > 0, amplitude, seed)
    tissues = partial(pixclust.segment, k=3, mask=truth > 0, method="fcm", smooth=1, channel_axis=None)
    seconds, ours = warm_seconds(lambda image: np.asarray(tissues(image, flatten=True).labels), volume)
    start = time.perf_counter()
    theirs = np.asarray(tissues(after_n4(volume, truth > 0)).labels)
    their_seconds = time.perf_counter() - start
    for label, name in (1, "gray"), (2, "white"):
        own, peer = (dice(labels == label, truth == label + 1) for labels in (ours, theirs))
        yield Figure(f"Dice of {name}, minus N4's", own - peer, at_least(0), f"{own:.3f} against {peer:.3f}")
    detail = f"{duration(seconds)} against {duration(their_seconds)}"
    yield Figure("times as fast as N4", their_seconds / seconds, at_least(20), detail)


def under_falloff(image: np.ndarray, kind: int = 0) -> np.ndarray:
    """An 8-bit image on a gray ground, in light that falls to a third: radially, sideways or off center."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in image.shape[:2]), indexing="ij")
    radial, off_center = (x**2 + y**2) / 2, ((x - 0.5) ** 2 + (y + 0.4) ** 2) / 4.21
    light = [1 - radial * 2 / 3, (2 + x) / 3, 3**-radial, 3**-off_center][kind % 4]
    return ((0.75 * image + 60).T * light.T).T.round().astype(np.uint8, order="C")


def nuclei(data: Path) -> Iterator[Figure]:
    scores = [
        [
            dice(pixclust.binarize(each, flatten=flatten).labels == 1, truth)
            for each, flatten in ((image, False), (image, True), (under_falloff(image, index // 2), True))
        ]
        for index, (image, truth) in enumerate(labeled(data, "nuclei", "L"))
    ]
    plain, even, shaded = np.mean(scores, axis=0)
    for what, score in ("under the falloff", shaded), ("as they are", even):
        detail = f"{score:.3f} against {plain:.3f}"
        yield Figure(
            f"Dice {what}, minus a plain call's in even light", score - plain, at_least(-0.01), detail
        )


def relit(photos: list[np.ndarray]) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    stops = random.permutation(np.linspace(-3, 2, len(photos)))
    gains = 2 ** stops[:, None] * random.uniform(0.7, 1.3, (len(photos), 3))
    return [
        (255 * encode_srgb(decode_srgb(photo / 255) * gain)).round().astype(np.uint8)
        for photo, gain in zip(photos, gains, strict=True)
    ]


def plants(data: Path) -> Iterator[Figure]:
    photos, truths = zip(*labeled(data, "plants", "RGB"), strict=True)

    def score(flatten: bool) -> float:
        results = pixclust.segment(relit(list(photos)), 2, space="chroma", flatten=flatten)
        pairs = list(zip(results, truths, strict=True))
        return max(
            float(np.mean([dice(seg.labels == label, truth) for seg, truth in pairs])) for label in (0, 1)
        )

    yield Figure("Dice", score(True), at_least(0.93), f"{score(False):.3f} without flatten")


def even_tiles(data: Path) -> Iterator[Figure]:
    changed = []
    for name in "L7_ETMs", "landsat5_7band", "sentinel2_12band", "rgbn":
        scene = np.array(pixclust.read(files(data, f"multiband/satellite/{name}.tif")[0]), np.float32)
        tiles = [tile for strip in np.array_split(scene, 2) for tile in np.array_split(strip, 2, axis=1)]
        results = pixclust.segment(tiles, 5, channel_axis=-1, flatten=True)
        changed += [bool((np.asarray(seg.field) != 1).any()) for seg in results]
    yield Figure("tiles that change", sum(changed), at_most(0), f"of {len(changed)}")


def cost(job: Callable[..., object], image: np.ndarray | list[np.ndarray]) -> Iterator[Figure]:
    plain, flat = (warm_seconds(partial(job, flatten=flatten), image)[0] for flatten in (False, True))
    yield Figure(
        "time over a plain call's", flat / plain, at_most(2), f"{duration(flat)} against {duration(plain)}"
    )


def shaded_nuclei(data: Path) -> np.ndarray:
    return under_falloff(max((image for image, _ in labeled(data, "nuclei", "L")), key=np.size))


def mri_cost(data: Path, **options: object) -> Iterator[Figure]:
    atlas = np.load(files(data, "mri/*.npz")[0])
    brain = atlas["labels"] > 0
    job = partial(pixclust.segment, k=3, mask=brain, channel_axis=None, **options)
    return cost(job, biased(atlas["t1"], brain, 0.2, 1))


def plants_cost(data: Path) -> Iterator[Figure]:
    photos = relit([photo for photo, _ in labeled(data, "plants", "RGB")])
    return cost(partial(pixclust.segment, k=2, space="chroma"), photos)


ROWS = [
    Row("MNI, field of 0.8 to 1.2", partial(mri, amplitude=0.2, seed=1)),
    Row("MNI, field of 0.6 to 1.4", partial(mri, amplitude=0.4, seed=3)),
    Row("Nuclei, binarize", nuclei),
    Row("Plants, one model", plants),
    Row("Evenly lit satellite tiles", even_tiles),
    Row("Shaded MNI, fcm, smooth=1", partial(mri_cost, method="fcm", smooth=1)),
    Row("Shaded MNI, k-means", mri_cost),
    Row("Relit plant photos, K=2", plants_cost),
    Row(
        "Shaded Kodak photo, automatic K", lambda data: cost(pixclust.segment, under_falloff(kodak(data)[0]))
    ),
    Row(
        "Shaded large photo, K=8",
        lambda data: cost(partial(pixclust.segment, k=8), under_falloff(large_photos(data)[0])),
    ),
    Row("Shaded nuclei, 1.4 MP, binarize", lambda data: cost(pixclust.binarize, shaded_nuclei(data))),
]
