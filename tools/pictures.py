"""Make the pictures of the README, the worked examples and the gallery, by running the Python on their pages.

python -m tools.pictures
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

import pixclust
from examples import make_inputs
from tools.manual import DOCS, run_python

#: The height of a caption, and the space between panels, in pixels.
CAPTION, GAP = 24, 6

#: The colors that the land cover page gives its classes.
COVER = [ImageColor.getrgb(name) for name in ("khaki", "darkgreen", "firebrick", "steelblue")]


class Panel(NamedTuple):
    caption: str
    pixels: np.ndarray


def stretched(values):
    low, high = np.percentile(values, [0.5, 99.5])
    return (np.clip((values - low) / (high - low), 0, 1) * 255).astype(np.uint8)


def painted(labels, colors):
    """Pixels that were left out are black."""
    table = np.zeros((256, 3), np.uint8)
    table[: len(colors)] = colors
    return table[labels]


def pixels(path, **options):
    return np.asarray(pixclust.read(path, **options))


def land_cover(names):
    plain = pixclust.segment("scene.tif", 4)
    return [
        Panel("Land cover", stretched(np.sqrt(pixels("scene.tif", bands=["B4", "B3", "B2"])))),
        Panel("plain clusters", painted(plain.labels, plain.colors)),
        Panel("--examples", painted(names["cover"].labels, COVER)),
    ]


def nuclei(names):
    return [
        Panel("Nuclei", stretched(pixels("dapi.tif"))),
        Panel("plain threshold", pixclust.binarize("dapi.tif").labels * 255),
        Panel("--flatten --objects", names["nuclei"].render("outline")),
    ]


def brain(names):
    plain, tissues = pixclust.segment("t1.nii.gz", 3, mask="brain.nii.gz"), names["tissues"]

    def middle(volume):
        return np.pad(volume[:, :, 45].T, ((0, 0), (10, 10)), constant_values=volume[0, 0, 0])

    return [
        Panel("Brain tissue", stretched(middle(pixels("t1.nii.gz")))),
        Panel("plain clusters", painted(middle(plain.labels), plain.colors)),
        Panel("--flatten --smooth", painted(middle(tissues.labels), tissues.colors)),
    ]


def texture(names):
    phases = names["phases"]
    return [
        Panel("Texture", pixels("alloy.png")),
        Panel("plain clusters", painted(pixclust.segment("alloy.png", 3).labels, phases.label_colors)),
        Panel("--features texture", painted(phases.labels, phases.label_colors)),
    ]


def plant_cover(names):
    plain, week = pixclust.segment(sorted(Path("plots").iterdir()), 2)[1], names["weeks"][1]
    return [
        Panel("Plant cover", pixels("plots/week2.jpg")),
        Panel("plain, one model", plain.render()),
        Panel("--flatten, in chroma", week.render()),
    ]


def page(names):
    return [
        Panel("A page", pixels("letter.jpg")),
        Panel("plain threshold", pixclust.binarize("letter.jpg").labels * 255),
        Panel("--document", names["letter"].labels * 255),
    ]


def gif(names):
    return [Panel("The video", np.asarray(names["clip"])[12]), Panel("The GIF", pixels("small.gif")[12])]


def save_sheet(name, rows, width):
    """Save rows of captioned panels, each scaled to `width`."""
    height = width * rows[0][0].pixels.shape[0] // rows[0][0].pixels.shape[1]
    across, down = width + GAP, CAPTION + height + GAP
    sheet = Image.new("RGB", (across * len(rows[0]) + GAP, down * len(rows)), "white")
    font = ImageFont.load_default(15)
    for row, panels in enumerate(rows):
        for column, panel in enumerate(panels):
            left, top = GAP + column * across, row * down
            ImageDraw.Draw(sheet).text((left, top + 4), panel.caption, "black", font)
            sheet.paste(Image.fromarray(panel.pixels).resize((width, height)), (left, top + CAPTION))
    sheet.save(DOCS / "images" / f"{name}.jpg", quality=80, subsampling=0, optimize=True)


def main():
    columns = []
    for make_panels in (land_cover, nuclei, brain, texture, plant_cover, page, gif):
        name = make_panels.__name__.replace("_", "-")
        panels = make_panels(run_python(DOCS / "worked" / f"{name}.md"))
        save_sheet(name, [panels], 320 if make_panels is gif else 228)
        if make_panels is not gif:
            columns.append(panels)
    save_sheet("overview", list(zip(*columns, strict=True)), 160)

    gallery = DOCS / "gallery.md"
    run_python(gallery)
    for name in re.findall(r"\(images/(.+)\)", gallery.read_text()):
        shutil.copy(name, DOCS / "images")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_inputs.main(".")
        main()
