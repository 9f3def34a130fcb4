import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageSequence

import pixclust
from benchmarks.pages import layout, measures, wear
from pixclust.errors import DataError, PixclustWarning

LINE = "Pears 12.50, 3.75 and 48.21 in April."


def ink_of(page, **options):
    return np.asarray(pixclust.binarize(page, document=True, **options).labels) == 0


def written(colors, ground="white", em=24, mode="RGB"):
    """A line in each color, and for each line where its ink is."""
    page, lines = Image.new(mode, (20 * em, 2 * em * (len(colors) + 1)), ground), []
    for number, color in enumerate(colors):
        cover = Image.new("L", page.size)
        for canvas, fill in (page, color), (cover, 255):
            ImageDraw.Draw(canvas).text((em, em + 2 * em * number), LINE, fill, ImageFont.load_default(em))
        lines.append(np.array(cover) > 127)
    return page, lines


def scanned(page):
    return wear.scanned(np.random.default_rng(0), np.array(page) / 255, 0.7, 2.5, jpeg=False)


@pytest.mark.parametrize("kind", layout.MODERN)
def test_marks_survive_and_shading_stays_white(kind):
    pages = [layout.page(kind, seed, (12 * em, 20 * em), em) for seed, em in enumerate((16, 28, 42))]
    results = [(ink_of(page.pixels), page) for page in pages]
    kept = np.concatenate([measures.marks_kept(*result) for result in results])
    assert kept.mean() >= (0.98 if kind == "photo" else 0.995)  # Photos lose specks of blurred handwriting.
    for found, page in results:
        assert measures.lines_kept(found, page).min() > 0.8
        assert measures.shading_blackened(found, page).sum() <= 0.05 * page.shaded.sum()


@pytest.mark.parametrize("kind", layout.OLD)
def test_old_pages(kind):
    pages = [layout.page(kind, seed, (300, 400), 40) for seed in range(12)]
    assert np.mean([measures.f_measure(ink_of(page.pixels), page.lines > 0) for page in pages]) > 80


@pytest.mark.parametrize("kind", ["plain", "photo", "negative"])
def test_blank_pages_stay_blank(kind):
    assert max(ink_of(layout.page(kind, seed, (300, 400), 0).pixels).mean() for seed in range(4)) < 1e-3


@pytest.mark.parametrize("kind", ["plain", *layout.OLD])
def test_most_stained_blanks_stay_blank(kind):
    """Not all do: what shows through sharply cannot be told from faded writing."""
    pages = [layout.page(kind, seed, (300, 400), 0, stained=True, backed=True) for seed in range(20)]
    assert np.median([ink_of(page.pixels).mean() for page in pages]) < 0.002


@pytest.mark.parametrize("contrast", [0.03, 0.06, 0.12])
def test_a_faded_page_keeps_its_writing(contrast):
    page, lines = written(["black"] * 3, em=32)
    faded = (235 - contrast * (255 - scanned(page))).round().astype(np.uint8)
    assert measures.f_measure(ink_of(faded), np.any(lines, axis=0)) > 80


@pytest.mark.parametrize("contrast", [0.35, 1])
@pytest.mark.parametrize(("em", "blur"), [(24, 1.5), (32, 2), (48, 3)])
def test_worn_print_out_of_focus_is_ink(em, blur, contrast):
    (page, lines), rng = written(["black"] * 5, em=em), np.random.default_rng(0)
    density = np.exp(0.3 * np.minimum(wear.waves(rng, lines[0].shape, em / 4) - 1, 0))[..., None]
    faded = 0.97 - contrast * 0.9 * density * (1 - np.array(page) / 255)
    found = ink_of(wear.scanned(rng, faded, blur, 2.5, jpeg=False))
    assert min(found[line].mean() for line in lines) > 0.8
    assert found.mean() < 3 * np.any(lines, axis=0).mean()


@pytest.mark.parametrize("em", [60, 150, 300])
def test_large_light_letters_in_a_banner_are_ink(em):
    page, cover = Image.new("RGB", (7 * em, 5 * em), (225,) * 3), Image.new("L", (7 * em, 5 * em))
    page.paste(written(["black"] * 2, (225,) * 3, em=em // 4)[0], (0, 0))
    page.paste((90, 95, 85), (0, 2 * em, 7 * em, 4 * em))
    for canvas, fill in (page, (230, 230, 245)), (cover, 255):
        ImageDraw.Draw(canvas).text((2 * em, 2.3 * em), "Union", fill, ImageFont.load_default(em))
    assert measures.f_measure(ink_of(scanned(page))[2 * em :], np.array(cover)[2 * em :] > 127) > 85


@pytest.mark.parametrize("em", [14, 42, 84])
def test_pale_inks_survive_beside_black(em):
    page, lines = written(["black", (140,) * 3, (90, 170, 230), "orange", (240, 120, 120), "black"], em=em)
    found = ink_of(scanned(page))
    assert min(found[line].mean() for line in lines) > 0.9
    assert measures.f_measure(found, np.any(lines, axis=0)) > 75


@pytest.mark.parametrize("color", [(200, 40, 50), (30, 110, 200), (90, 90, 90)])
def test_a_headline_stays_solid(color):
    page, cover = Image.new("RGB", (1000, 700), "white"), Image.new("L", (1000, 700))
    page.paste(written(["black"] * 5)[0], (0, 400))
    for canvas, fill in (page, color), (cover, 255):
        ImageDraw.Draw(canvas).text((40, 20), "NEWS", fill, ImageFont.load_default(300), stroke_width=12)
    assert ink_of(scanned(page))[np.array(cover) > 200].mean() > 0.97


@pytest.mark.parametrize("color", [(200, 40, 50), (120, 160, 90), (130, 130, 130)])
def test_a_headline_as_high_as_the_page_survives_a_shadow(color):
    page, cover = Image.new("RGB", (2400, 1800), "white"), Image.new("L", (2400, 1800))
    page.paste(written(["black"], em=60)[0], (0, 1550))
    for canvas, fill in (page, color), (cover, 255):
        ImageDraw.Draw(canvas).text((80, -150), "OK", fill, ImageFont.load_default(1500), stroke_width=30)
    light = 0.95 - 0.45 * wear.step((np.arange(2400)[:, None] - 1300) / 60)
    assert measures.f_measure(ink_of(scanned(page * light))[:1550], np.array(cover)[:1550] > 127) > 90


def test_color_tells_ink_from_a_ground_of_the_same_gray():
    page, [line] = written([(230, 40, 40)], (40, 136, 40), em=42)
    assert np.ptp(page.convert("L")) <= 1
    assert measures.f_measure(ink_of(scanned(page)), line) > 80


@pytest.mark.parametrize("em", [42, 64])
def test_a_banner_is_not_filled_over_writing_of_its_own_gray(em):
    banner, [line] = written([(64, 102, 242)], (217, 38, 38), em=em)
    page = Image.new("RGB", (30 * em, 14 * em), (225,) * 3)
    page.paste(written(["black"] * 3, (225,) * 3, em=em)[0], (0, 6 * em))
    page.paste(banner, (em, em))
    assert measures.f_measure(ink_of(scanned(page))[em : 5 * em, em : 21 * em], line) > 70


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_scan_finer_than_its_lens_has_the_same_ink(mode):
    page = Image.fromarray(layout.page("manuscript", 1, (300, 400), 40).pixels).convert(mode)
    fine = ink_of(page.resize((1200, 900), Image.Resampling.BICUBIC).crop((0, 0, 1199, 899)))
    assert fine.shape == (899, 1199)
    assert measures.f_measure(fine[1::3, 1::3], ink_of(page)) > 88


@pytest.mark.parametrize("seed", [2, 3, 6])
def test_writing_is_kept_in_a_scan_that_is_five_times_too_fine(seed):
    page = layout.page("manuscript", seed, (240, 320), 32)
    fine = ink_of(Image.fromarray(page.pixels).resize((1600, 1200), Image.Resampling.BICUBIC))
    assert fine[2::5, 2::5][page.lines > 0].mean() > 0.95 * ink_of(page.pixels)[page.lines > 0].mean()


def test_pages_in_one_png_are_all_kept_with_a_warning(tmp_path):
    pages = [written([color])[0] for color in ("black", "blue")]
    result = pixclust.binarize(pixclust.read(pages, stack="frames"), document=True)
    with pytest.warns(PixclustWarning, match="2 pages are in one PNG"):
        result.save(tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as file:
        np.testing.assert_array_equal(ImageSequence.all_frames(file), result.labels)


def test_a_negative_has_the_same_ink():
    page = scanned(written(["black", "gray"])[0])[..., 0]
    assert measures.f_measure(ink_of(255 - page), ink_of(page)) > 99
    ink, paper = pixclust.binarize(255 - page, document=True).centers[:, 0]
    assert ink > 100 > paper


@pytest.mark.parametrize("colors", [["black"], ["white"], ["black", "white"]])
def test_what_is_transparent_is_paper(colors):
    page, lines = written(colors, (0, 0, 0, 0), mode="RGBA")
    result = pixclust.binarize(page, document=True)
    assert measures.f_measure(result.labels == 0, np.any(lines, axis=0)) > 85
    result.save(stream := io.BytesIO(), format="png")
    assert Image.open(stream).mode == "1"


def test_each_transparent_page_gets_its_own_ground():
    (black, [line]), (white, _) = (
        written([color], (0, 0, 0, 0), mode="RGBA") for color in ("black", "white")
    )
    for found in ink_of(pixclust.read([black, white], stack="frames")):
        assert measures.f_measure(found, line) > 85


def test_centers_are_the_mean_grays():
    page = scanned(written(["black"], em=12)[0])[..., 1]
    result = pixclust.binarize(page, document=True)
    means = [page[result.labels == label].mean() for label in (0, 1)]
    np.testing.assert_allclose(result.centers[:, 0], means)
    assert result.threshold == int(np.mean(means))
    assert result.inertia == pytest.approx(np.sum((page - np.take(means, result.labels)) ** 2))


@pytest.mark.parametrize("dtype", [np.uint16, ">u2", np.int32, np.float16, np.float64])
def test_any_type_gives_the_same_ink(dtype):
    page = scanned(written(["black", "gray"])[0])
    assert measures.f_measure(ink_of((page * 8.0).astype(dtype)), ink_of(page)) > 99


def test_dask_gives_the_same_ink():
    array = pytest.importorskip("dask.array")
    page = scanned(written(["black", "gray"])[0])
    np.testing.assert_array_equal(ink_of(array.from_array(page, (50, 70, 3))), ink_of(page))


def test_pixels_that_are_left_out_have_no_say():
    page = scanned(written(["black", "gray"])[0]) / 255
    mask = np.indices(page.shape[:2])[1] > 100
    np.testing.assert_array_equal(ink_of(np.where(mask[..., None], page, np.nan)), ink_of(page, mask=mask))
    with pytest.raises(DataError, match="every pixel"):
        ink_of(page, mask=mask & False)


def test_pages_keep_their_size_and_resolution_in_group_4_and_in_png(tmp_path):
    pages = [written(["black"], em=em)[0] for em in (21, 28)]
    pages[1].encoderinfo = {"dpi": (200, 100)}
    pages[0].save(tmp_path / "in.tif", save_all=True, append_images=pages[1:], dpi=(150, 150))
    result = pixclust.binarize(tmp_path / "in.tif", document=True)
    result.save(tmp_path / "out.tif")
    with Image.open(tmp_path / "out.tif") as file:
        saved = ImageSequence.all_frames(file)
    for page, own, frame, dpi in zip(pages, result.pages(), saved, [(150, 150), (200, 100)], strict=True):
        own.save(stream := io.BytesIO(), format="png")
        assert frame.info["compression"] == "group4"
        for each in frame, Image.open(stream):
            assert (each.mode, each.info["dpi"]) == ("1", pytest.approx(dpi, abs=0.02))
            np.testing.assert_array_equal(each, ~ink_of(page))


@pytest.mark.parametrize("em", [14, 42])
def test_the_empty_end_of_a_shaded_row_or_a_banner_stays_white(em):
    page = Image.new("RGB", (50 * em, 16 * em), "white")
    for row, (ground, color) in enumerate([("navy", "white"), *[((170, 190, 215), "black")] * 3]):
        top = (1 + 4 * row) * em
        ImageDraw.Draw(page).rectangle((em, top, 49 * em, top + 2 * em), ground)
        ImageDraw.Draw(page).text((2 * em, top + em / 3), LINE, color, ImageFont.load_default(em))
    found = ink_of(scanned(page))
    assert found[:, 22 * em :].mean() < 0.02 and 0.01 < found[:, : 18 * em].mean() < 0.12


@pytest.mark.parametrize("em", [14, 18, 28])
@pytest.mark.parametrize("ground", ["navy", (70, 70, 70)])
def test_small_light_type_in_the_head_of_a_table_is_ink(ground, em):
    head, [line] = written(["white"], ground, em=em)
    rows, page = slice(em - 1, int(2.4 * em)), Image.new("RGB", (24 * em, 12 * em), "white")
    page.paste(written(["black"] * 3, em=em)[0], (em, 3 * em))
    page.paste(head.crop((0, rows.start, 20 * em, rows.stop)), (em, rows.start))
    found = ink_of(scanned(page))[rows, em : 21 * em]
    assert found[line[rows]].mean() > 0.9 and measures.f_measure(found, line[rows]) > 60


@pytest.mark.parametrize("step", [12, 40, 300])
def test_a_page_of_nothing_but_rules_keeps_them(step):
    rules = np.zeros((600, 800), bool)
    rules[10::step, 50:-50] = rules[11::step, 50:-50] = True
    page = np.random.default_rng(0).integers(225, 240, rules.shape, np.uint8) - rules * np.uint8(150)
    assert measures.f_measure(ink_of(page), rules) > 90
    assert measures.f_measure(ink_of(page.T), rules.T) > 90
