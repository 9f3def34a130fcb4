"""Generate the inputs of the manual's worked examples, and their true answers.

    python examples/make_inputs.py [FOLDER]

The folder is `inputs` by default. Each generator has a fixed seed. The scene, the brain and the clip need
the `geo`, `nifti` and `video` extras.
"""

import contextlib
import shutil
import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw, ImageFont

PHOTO = Path(__file__).resolve().with_name("photo.jpg")


def blur(values, sigma):
    """A Gaussian blur that wraps around the edges. `sigma` is in pixels: one, or one for each axis."""
    frequencies = np.meshgrid(*map(np.fft.fftfreq, values.shape), indexing="ij", sparse=True)
    sigmas = np.broadcast_to(sigma, values.ndim)
    exponent = sum((2 * np.pi * each * width) ** 2 for each, width in zip(frequencies, sigmas, strict=True))
    return np.fft.ifftn(np.fft.fftn(values) * np.exp(-exponent / 2)).real


def blotches(rng, shape, sigma):
    """Blurred noise with a standard deviation of 1."""
    values = blur(rng.normal(size=shape), sigma)
    return (values - values.mean()) / values.std()


def axes(shape):
    """The coordinates along each axis, from -1 to 1."""
    return np.meshgrid(*(np.linspace(-1, 1, length) for length in shape), indexing="ij")


def save_picture(path, values):
    Image.fromarray(np.clip(values, 0, 255).round().astype(np.uint8)).save(path, quality=92)


def land_cover():
    """Four bands at 10 m, with five training squares for each class and 400 random check points."""
    import pyogrio.raw
    import rasterio
    import shapely

    rng, shape = np.random.default_rng(1), (300, 300)
    names = np.array(["crops", "forest", "town", "water"], object)
    y, x = axes(shape)
    rows, columns = np.indices(shape)
    field = (rows + columns // 4) // 30 * 20 + (columns - rows // 4 + 80) // 42
    truth = (blotches(rng, shape, 16) - y > 0.6).astype(np.uint8)
    truth[np.hypot(x - 0.45, y - 0.4) + 0.04 * blotches(rng, shape, 5) < 0.33] = 2
    truth[np.hypot(x + 0.45, y + 0.3) + 0.05 * blotches(rng, shape, 10) < 0.24] = 3
    truth[(y > -0.3) & (abs(x + 0.4 - 0.15 * np.sin(5 * y)) < 0.035)] = 3

    # Reflectance times 10,000, in blue, green, red and near infrared.
    spectra = np.array(
        [[560, 860, 720, 3200], [330, 500, 330, 2300], [950, 1050, 1100, 2100], [520, 560, 380, 350]]
    )
    ripeness = rng.uniform(-1, 1, field.max() + 1)[field] * (truth == 0)
    bands = spectra[truth] + ripeness[..., None] * [120, 120, 300, -450]
    roughness = np.array([0.04, 0.12, 0.2, 0.03])[truth]
    bands *= np.exp(roughness * blotches(rng, shape, 0.7))[..., None]
    bands = (blur(bands, (0.5, 0.5, 0)) + rng.normal(0, 60, bands.shape)).clip(1).astype(np.uint16)

    grid = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_300_000)}
    with rasterio.open("scene.tif", "w", "GTiff", *shape, count=4, dtype="uint16", **grid) as file:
        file.write(np.moveaxis(bands, -1, 0))
        file.descriptions = ("B2", "B3", "B4", "B8")
    np.save("truth/cover.npy", truth)

    def save_shapes(path, pixels, kind, outline):
        centers = shapely.points(*rasterio.transform.xy(grid["transform"], *np.unravel_index(pixels, shape)))
        classes, shapes = [names[truth.flat[pixels]]], shapely.to_wkb(outline(centers))
        Path(path).unlink(missing_ok=True)
        pyogrio.raw.write(path, shapes, classes, ["cover"], crs=grid["crs"], geometry_type=kind)

    interiors = [np.flatnonzero(blur(truth == code, 2) > 0.99) for code in range(len(names))]
    marked = np.concatenate([rng.choice(pixels, 5) for pixels in interiors])
    save_shapes("training.gpkg", marked, "Polygon", lambda at: shapely.buffer(at, 25, cap_style="square"))
    unmarked = np.flatnonzero(blur(np.isin(rows * shape[1] + columns, marked), 2) < 0.001)
    save_shapes("checks.gpkg", rng.choice(unmarked, 400, replace=False), "Point", lambda at: at)


def nuclei():
    """80 nuclei at 0.65 µm a pixel, some touching, in light that falls off toward the corners."""
    rng, shape = np.random.default_rng(2), (400, 400)
    centers = np.empty((0, 2))
    while len(centers) < 80:
        center = rng.uniform(14, 386, 2)
        if (np.hypot(*(centers - center).T) > 18).all():
            centers = np.vstack([centers, center])

    rows, columns = np.indices(shape)
    truth = np.zeros(shape, np.uint8)
    for number, (row, column) in enumerate(centers, 1):
        turned = (rows - row + 1j * (columns - column)) * np.exp(1j * rng.uniform(0, np.pi))
        truth[np.hypot(turned.real / rng.uniform(10, 12), turned.imag / rng.uniform(8, 10)) < 1] = number

    stain = np.append(0, rng.uniform(500, 800, len(centers)))[truth] * (1 + 0.1 * blotches(rng, shape, 1.5))
    y, x = axes(shape)
    light = np.exp(-0.55 * ((x + 0.2) ** 2 + (y + 0.1) ** 2))
    counts = rng.poisson((500 + blur(stain, 1)) * light).astype(np.uint16)
    tifffile.imwrite("dapi.tif", counts, imagej=True, resolution=(1 / 0.65,) * 2, metadata={"unit": "um"})
    np.save("truth/nuclei.npy", truth)


def brain():
    """A T1 phantom with voxels of 1.5 mm, a bias field and noise, and its mask."""
    import nibabel

    rng, shape = np.random.default_rng(3), (100, 120, 90)
    x, y, z = axes(shape)
    radius = np.sqrt(x**2 + y**2 + z**2) / 0.94
    # Folds run inward from the surface, along the zero crossings of smooth noise and between the hemispheres.
    to_fold = np.minimum(abs(blotches(rng, shape, 6)), 7 * abs(x)) + 3 * np.maximum(0.7 - radius, 0)
    truth = (1 + np.digitize(np.minimum(to_fold, 9 * (1 - radius)), [0.1, 0.62])).astype(np.uint8)
    truth[np.hypot(abs(x) - 0.24, np.hypot(y / 1.7, z / 1.5)) < 0.19] = 2
    truth[np.hypot(abs(x) - 0.08 - y**2, np.hypot(y / 6, z / 3)) < 0.06] = 1
    truth[radius > 1] = 0

    signal = blur(np.array([0, 250, 650, 950])[truth], 0.4) * (1 + 0.25 * x + 0.25 * y - 0.1 * z)
    volumes = {
        "t1.nii.gz": np.abs(signal + rng.normal(0, 60, shape)).astype(np.int16),
        "brain.nii.gz": (truth > 0).astype(np.uint8),
        "truth/tissues.nii.gz": truth,
    }
    for path, values in volumes.items():
        nibabel.save(nibabel.Nifti1Image(values, np.diag([1.5, 1.5, 1.5, 1])), path)


def texture():
    """A micrograph with fine grains, coarse grains and lamellae, all of the same mean and contrast."""
    rng, shape = np.random.default_rng(4), (480, 480)
    y, x = axes(shape)
    truth = (y + 0.5 * x + 0.1 * blotches(rng, shape, 35) > 0).astype(np.uint8)
    truth[np.hypot(x - 0.3, y + 0.2) + 0.04 * blotches(rng, shape, 25) < 0.5] = 2
    lamellae = np.sin(130 * (x + 0.6 * y) + 2 * blotches(rng, shape, 14))
    patterns = [blotches(rng, shape, 0.9), np.tanh(2 * blotches(rng, shape, 2.4)), lamellae]
    values = np.choose(truth, [pattern / pattern.std() for pattern in patterns])
    save_picture("alloy.png", 128 + 38 * values + rng.normal(0, 6, shape))
    np.save("truth/phases.npy", truth)


def plant_cover():
    """One plot in three weeks, each photographed at another exposure and white balance."""
    rng, shape = np.random.default_rng(5), (400, 400)
    Path("plots").mkdir(exist_ok=True)
    stems = np.mgrid[50:400:100, 50:400:100].reshape(2, -1).T + rng.normal(0, 10, (16, 2))
    turns, vigors = rng.uniform(0, np.pi, 16), rng.uniform(0.7, 1.2, 16)
    leaf = np.exp(1j * np.linspace(0, 2 * np.pi, 24))
    leaf = (1 + leaf.real) / 2 + 0.19j * leaf.imag
    weeks = [(24, (0.95, 1, 1.15)), (40, (0.55, 0.6, 0.6)), (58, (1.3, 1.15, 0.9))]
    for week, (length, gains) in enumerate(weeks, 1):
        canvas = Image.new("L", shape)
        for stem, turn, vigor in zip(stems, turns, vigors, strict=True):
            for number in range(7):
                edge = complex(*stem) + leaf * length * vigor * np.exp(1j * (turn + 2.4 * number))
                ImageDraw.Draw(canvas).polygon(np.c_[edge.real, edge.imag].ravel().tolist(), 80 + 6 * number)
        leaves = np.asarray(canvas)[..., None] / 100
        shadows = 1 - 0.4 * blur(np.roll(leaves > 0, (7, 5), (0, 1)), (2, 2, 0))
        clods = 1 + 0.12 * blotches(rng, shape, 1) + 0.1 * blotches(rng, shape, 5)
        colors = np.where(leaves > 0, leaves * [84, 128, 56], clods[..., None] * shadows * [122, 98, 76])
        colors = blur(colors, (0.5, 0.5, 0)) * gains + rng.normal(0, 3, colors.shape)
        save_picture(f"plots/week{week}.jpg", colors)
        np.save(f"truth/week{week}.npy", leaves[..., 0] > 0)


LETTER = """Dear Ada,

The survey of the north field is done.
We counted 1,284 trees on 12.5 ha,
of which 37 need to be felled before
the winter. The pond has shrunk by a
third since May, and the old wall on
its east side has begun to lean.

Please send the maps by Friday.

Yours, Tom"""


def page():
    """A letter with a shadow, a stain and a highlighted line."""
    rng, shape = np.random.default_rng(6), (800, 800)
    canvas = Image.new("L", shape)
    ImageDraw.Draw(canvas).text((70, 70), LETTER, 255, ImageFont.load_default(38), spacing=19)
    ink = np.asarray(canvas) / 255
    y, x = axes(shape)
    paper = np.ones((*shape, 3)) * [238, 230, 208] * (1 + 0.015 * blotches(rng, shape, 1))[..., None]
    paper[232:284, 60:700] *= [1, 0.97, 0.45]
    stain = np.hypot(x + 0.4, y - 0.45) + 0.04 * blotches(rng, shape, 20) < 0.3
    paper *= 1 - blur(stain, 4)[..., None] * [0.15, 0.27, 0.42]
    shadow = 1 - 0.55 / (1 + np.exp(-9 * (x + 0.4 * y - 0.4)))
    colors = paper * (shadow * (1 - 0.8 * blur(ink, 0.8)))[..., None]
    save_picture("letter.jpg", colors + rng.normal(0, 3, colors.shape))
    Image.fromarray(ink < 0.5).save("truth/ink.png")


def clip():
    """Four seconds at 25 frames a second that zoom in on the example photo."""
    import av

    photo = Image.open(PHOTO)
    with av.open("clip.mp4", "w") as file:
        stream = file.add_stream("mpeg4", 25, width=600, height=400, bit_rate=3_000_000)
        for margin in np.linspace(0, 0.2, 100):
            box = np.tile(photo.size, 2) * [margin, margin, 1 - margin, 1 - margin]
            file.mux(stream.encode(av.VideoFrame.from_image(photo.resize((600, 400), box=tuple(box)))))
        file.mux(stream.encode())


def main(folder="inputs"):
    Path(folder, "truth").mkdir(parents=True, exist_ok=True)
    shutil.copy(PHOTO, folder)
    with contextlib.chdir(folder):
        for generate in (land_cover, nuclei, brain, texture, plant_cover, page, clip):
            generate()


if __name__ == "__main__":
    main(*sys.argv[1:])
