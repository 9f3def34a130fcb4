import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from references import squared_distances
from skimage.color import rgb2lab

from pixclust.errors import DataError
from pixclust.search.codebook import codebook, nearest_table, spreading
from pixclust.search.signature import LAYOUT_START, PATTERN_BYTES, SIGNATURE_BYTES, shares_of, signature_of
from pixclust.search.thumbnail import thumbnail_of


def plain_signature(pixels):
    red, green, blue = pixels.astype(int).transpose(2, 0, 1)
    labels = nearest_table()[red >> 2 << 12 | green >> 2 << 6 | blue >> 2]
    grays = (2 * red + 5 * green + blue) // 8

    def at(plane, down=0, across=0):
        return np.roll(plane, (-down, -across), (0, 1))[2:-5, 2:-5].ravel()

    def part(roots, weight):
        return 255 * (weight / 11) ** 0.5 * (roots - roots.mean()) / np.linalg.norm(roots - roots.mean())

    across, down = abs(at(grays, 0, 1) - at(grays, 0, -1)), abs(at(grays, 1) - at(grays, -1))
    patches = 1 * (at(labels) == at(labels, 5)) + (at(labels) == at(labels, 0, 5))
    colors = [np.bincount(labels.ravel(), minlength=256)]
    colors += [np.bincount(at(labels), weights, 256) for weights in (patches, across + down > 32)]
    ring = [(0, -2), (2, -2), (2, 0), (2, 2), (0, 2), (-2, 2), (-2, 0), (-2, -2)]
    codes = sum((at(grays, *offset) > at(grays) + 4) << bit for bit, offset in enumerate(ring))
    steps = [2, 5, 10, 20, 40, 80]
    slopes = 7 * np.digitize(across, steps) + np.digitize(down, steps)
    pattern = [part((counts @ spreading()) ** 0.25, 2) for counts in colors]
    pattern += [part(np.bincount(bins, minlength=n) ** 0.5, 2.5) for bins, n in [(codes, 256), (slopes, 49)]]
    layout = pixels.reshape(8, 16, 8, 24, 3).mean(axis=(1, 3))
    return np.concatenate([*pattern, np.zeros(15)]), colors[0] / labels.size, layout.ravel()


def test_the_kernels_equal_numpy(photo):
    pixels = np.asarray(Image.fromarray(photo).resize((192, 128)))
    pattern, shares, layout = plain_signature(pixels)
    signature = signature_of(pixels)
    np.testing.assert_allclose(signature[:PATTERN_BYTES].view(np.int8), pattern, atol=0.501)
    np.testing.assert_allclose(shares_of(signature) ** 0.25, shares**0.25, atol=0.501 / 255)
    np.testing.assert_allclose(signature[LAYOUT_START:], layout, atol=0.501)


def test_the_table_holds_the_nearest_colors():
    cells = np.random.default_rng(0).integers(64, size=(2000, 3))
    distances = squared_distances(rgb2lab(np.uint8(4 * cells + 2)), rgb2lab(codebook())) ** 0.5
    chosen = distances[np.arange(len(cells)), nearest_table()[cells @ (4096, 64, 1)]]
    np.testing.assert_allclose(chosen, distances.min(axis=1), atol=0.02)


def test_the_script_makes_a_codebook_like_ours():
    # Tuning k-means may move the script's colors; the file itself is held fixed by the sample index.
    script = Path(__file__).parents[2] / "tools" / "make_codebook.py"
    codes = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    colors = np.frombuffer(bytes.fromhex(codes.replace("#", "")), np.uint8).reshape(256, 3)
    assert np.sqrt(squared_distances(rgb2lab(colors), rgb2lab(codebook())).min(axis=1)).mean() < 8


def test_depth_and_an_opaque_alpha_change_nothing(photo):
    twins = [photo.astype(np.uint16) * 257, photo / 255, Image.fromarray(photo).convert("RGBA")]
    for twin in twins:
        np.testing.assert_array_equal(signature_of(twin), signature_of(photo))
    gray = photo[..., 1]
    np.testing.assert_array_equal(signature_of(gray), signature_of(np.dstack([gray] * 3)))


def test_transparent_pixels_have_no_color():
    pixels = np.full((60, 60, 4), (0, 0, 255, 0), np.uint8)
    with pytest.raises(DataError, match="transparent"):
        signature_of(pixels)
    pixels[20:40, 20:40] = 255, 0, 0, 255
    np.testing.assert_array_equal(
        shares_of(signature_of(pixels)), shares_of(signature_of(pixels[30:31, 30:31]))
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 50_000), (50_000, 2), (17, 19), (2100, 2100)])
def test_any_shape_has_a_small_thumbnail_and_a_signature(shape):
    pixels = np.full((*shape, 3), 90, np.uint8)
    assert thumbnail_of(pixels).size < 80_000
    assert signature_of(pixels).shape == (SIGNATURE_BYTES,)
    assert shares_of(signature_of(pixels)).max() == 1


def test_an_animation_counts_by_its_first_frame(tmp_path):
    first, second = Image.new("RGB", (30, 20), "teal"), Image.new("RGB", (30, 20), "red")
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    for source in (tmp_path / "a.gif", (tmp_path / "a.gif").read_bytes()):
        np.testing.assert_array_equal(signature_of(source), signature_of(first))
