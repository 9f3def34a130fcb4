"""Named palettes, tones that are fitted into a palette, and alpha that is on or off."""

import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust.color.transforms import decode_srgb
from pixclust.errors import FileError, OptionError


def _bands(levels, noise=6):
    """Upright bands of noisy gray, 48 pixels wide."""
    gray = np.repeat(levels, 48) + np.random.default_rng(0).normal(0, noise, (64, 48 * len(levels)))
    return np.stack([gray.clip(0, 255).astype(np.uint8)] * 3, axis=-1)


def _band_light(pixels):
    return decode_srgb(pixels[..., 1] / 255).reshape(64, -1, 48).mean(axis=(0, 2))


def test_a_named_palette_keeps_its_order():
    palette = pixclust.quantize(_bands([60, 200]), palette="PICO-8").palette
    assert palette.shape == (16, 3) and palette[8].tolist() == [255, 0, 77]


def test_a_file_comes_before_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bw").write_text("#ff0000\n#0000ff\n")
    assert pixclust.quantize(_bands([60]), palette="bw").palette.tolist() == [[255, 0, 0], [0, 0, 255]]
    with pytest.raises(FileError, match="neither a file nor a named palette: bw, "):
        pixclust.quantize(_bands([60]), palette="gamegirl")


@pytest.mark.parametrize("dither", ["diffusion", "ordered"])
@pytest.mark.parametrize(
    ("name", "levels"), [("bw", [15, 30, 45, 60, 230]), ("gameboy", [90, 190, 215, 240])]
)
def test_tones_that_the_palette_would_lose_stay_apart(name, levels, dither):
    fitted, plain = (
        np.diff(
            _band_light(pixclust.quantize(_bands(levels), palette=name, dither=dither, fit_tones=on).render())
        )
        for on in (True, False)
    )
    assert fitted.min() > 0.02 > plain.min()


def test_pixels_of_a_palette_color_never_change():
    picture = _bands([15, 30, 45, 230, 250])
    picture[::7, ::5] = 0x30, 0x62, 0x30
    assert (pixclust.quantize(picture, palette="gameboy").render()[::7, ::5] == picture[::7, ::5]).all()


def test_a_list_shares_one_curve():
    dark, light = pixclust.quantize([_bands([20, 50, 100]), _bands([100, 180, 230])], palette="gameboy")
    assert _band_light(dark.render())[2] == pytest.approx(_band_light(light.render())[0], abs=0.005)


@pytest.mark.parametrize(
    ("noise", "palette"),
    [(0, "bw"), (6, "gray16"), (6, [[30] * 3, [60] * 3, [220] * 3])],
    ids=["drawing", "spanned", "own colors"],
)
def test_other_tones_are_left_alone(noise, palette):
    picture = _bands([30, 60, 220], noise)
    on, off = (pixclust.quantize(picture, palette=palette, fit_tones=each) for each in (True, False))
    assert np.array_equal(on.indices, off.indices)


@pytest.mark.parametrize("options", [{}, {"colors": 8}, {"palette": "pico8"}])
@pytest.mark.parametrize("lowest", [0, 130])
def test_hard_alpha_cuts_at_half(options, lowest):
    picture = np.random.default_rng(0).integers(0, 256, (40, 40, 4), np.uint8)
    picture[..., 3] = picture[..., 3].clip(lowest)
    shown = Image.fromarray(pixclust.quantize(picture, hard_alpha=True, **options).render()).convert("RGBA")
    assert np.array_equal(np.asarray(shown)[..., 3], 255 * (picture[..., 3] >= 128))


def test_hard_alpha_keeps_a_sprites_colors_and_is_not_lossless():
    sprite = np.array([[[200, 10, 10, 255], [200, 10, 10, 140], [0, 90, 0, 200], [9, 9, 9, 100]]], np.uint8)
    result = pixclust.quantize(sprite, 3, hard_alpha=True, channel_axis=-1)
    assert result.render()[0].tolist() == [[200, 10, 10, 255]] * 2 + [[0, 90, 0, 255], [0] * 4]
    assert result.quality < 100 and not result.fits


def test_hard_alpha_refuses_a_translucent_entry():
    with pytest.raises(OptionError, match="#ff000080, which is translucent"):
        pixclust.quantize(_bands([9]), palette=["#ff000080", "black"], hard_alpha=True)


def test_hard_alpha_does_not_put_a_quality_out_of_reach(photo):
    colors = photo[:64, :64]
    alpha = np.tile(np.arange(128, 256, 2, dtype=np.uint8), (64, 1))
    result = pixclust.quantize(np.dstack([colors, alpha]), quality=70, hard_alpha=True)
    assert result.quality >= 70
    assert len(result.palette) <= 1.5 * len(pixclust.quantize(colors, quality=70).palette)
