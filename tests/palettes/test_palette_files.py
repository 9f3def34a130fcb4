import contextlib
import io
import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.GimpPaletteFile import GimpPaletteFile

from pixclust import Palette, PixclustError, PixclustWarning, load_palette
from pixclust.errors import DataError, FileError, MissingFileError, OptionError
from pixclust.io.formats import png_chunks

HEX = ["#ff000a", "#008080", "#0c2238"]
COLORS = np.array([[255, 0, 10], [0, 128, 128], [12, 34, 56]], np.uint8)
FORMATS = ["gpl", "ase", "json", "css", "hex", "txt", "png"]

TEXTS = [
    "GIMP Palette\nName: x\nColumns: 4\n#comment\n255   0  10\tFire red\n\n  0 128 128\n12 34 56 Untitled\n",
    "\ufeffGIMP Palette\r\n#Name: x\r\n255\t0\t10\tff000a\r\n0\t128\t128\t008080\r\n12\t34\t56\t0c2238",
    "ff000a\r008080\r0C2238\r",
    "# my colors\n#ff000a  Fire\n#008080 // sea\n#0c2238 facade # night",
    "#ff000a, #008080; 0x0c2238",
    "ff000a-008080-0c2238",
    "['#ff000a',\n 'teal', '#0c2238']",
    "rgb(255, 0, 10)\nteal\nrgba(12, 34, 56, 1)",
    'id,name,hex\n1,Fire,#ff000a\n2,"Sea, deep",#008080\n3,Night,#0c2238\n',
    "red,green,blue\n255,0,10\n0,128,128\n12.0,34.0,56.0",
    "JASC-PAL\n0100\n3\n255 0 10\n0 128 128\n12 34 56\n",
    ";paint.net Palette File\n;Colors: 3\nFFff000a\nFF008080\nFF0c2238\n",
    '["#ff000a", "teal", "0c2238"]',
    '// saved by hand\n{"name": "x", "colors": [{"hex": "#ff000a"}, {"rgb": [0, 128, 128]}, "#0c2238"]}',
    "[[255, 0, 10], [0.0, 128.0, 128.0], [12, 34, 56, 255]]",
    '{"fire": "#ff000a", "sea": {"r": 0, "g": 128, "b": 128, "a": 1}, "night": {"value": "#0c2238"}}',
    "/* --a: red */\n:root {\n  --fire: #ff000a; --gap: 4px;\n  --sea: teal;\n  --night: rgb(12, 34, 56) }",
]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("palettes") / "colors"

    def call(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_palette(path)

    return call


def saved(palette, format):
    palette.save(stream := io.BytesIO(), format)
    return stream.getvalue()


def encoded(picture, format, **options):
    picture.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def ase(*colors):
    blocks = [struct.pack(">HI", 0xC001, 4) + b"\0\1\0\0"]
    for model, *values in colors:
        body = b"\0\2\0x\0\0" + model + struct.pack(f">{len(values)}fH", *values, 0)
        blocks.append(struct.pack(">HI", 1, len(body)) + body)
    return b"ASEF" + struct.pack(">HHI", 1, 0, len(blocks) + 1) + b"".join(blocks) + b"\xc0\x02\0\0\0\0"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("count", "channels"), [(1, 3), (20, 4), (300, 3)])
def test_what_is_saved_loads_the_same(load, format, count, channels):
    palette = Palette(np.random.default_rng(0).integers(1, 256, (count, channels)))
    if format == "ase" and channels == 4:
        with pytest.raises(DataError, match="no opacity"):
            saved(palette, format)
    else:
        np.testing.assert_array_equal(load(saved(palette, format)).colors, palette.colors)


def test_another_program_reads_our_gpl():
    assert GimpPaletteFile(io.BytesIO(saved(Palette(COLORS), "gpl"))).palette[:9] == COLORS.tobytes()


@pytest.mark.parametrize("text", TEXTS)
def test_text_as_people_save_it(load, text):
    assert load(text).hex == HEX


def test_names_titles_and_shares_are_kept(load):
    assert load(TEXTS[0]).names[:2] == ["Fire red", "teal"]
    assert load("light blue, navy\nred tan").names == ["lightblue", "navy", "red", "tan"]
    palette = Palette(COLORS, np.array([0.5, 0.3, 0.2]), ("Feuer", "海", "🌙"), "Nacht")
    assert load(saved(palette, "json")).table() == palette.table()
    assert load(saved(palette, "ase")).names == load(saved(palette, "gpl")).names == palette.names
    assert load(saved(palette, "gpl")).title == "Nacht"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("GIMP Palette\nName: x\n1 2 3\n1 2 256\n", 4),
        ("GIMP Palette\r\n\r\n1 2 Red\r\n", 3),
        ("#ff0000\n#00ff0\n", 2),
        ("#ff0000\n\n#zzzzzz\n", 3),
        ("ff0000\n00gg00\n", 2),
        ("#ff0000, #00ff00, blu", 1),
        ("ff0000\nFF00FF00", 2),
        ("b,g,r\n10,0,255", 1),
        ("id,r,g,b\n1,10,0,255", 2),
        ("r,g,b\n1,2,3\n#VALUE!,0,10", 3),
        ("1.0 0.0 0.0", 1),
        ('[\n"#fff",\n"#000"\n"#111"]', 4),
        ('{"colors": [\n{"hex": "#fff"},\n{"hex": "#ffq"}]}', 3),
        ("[\n[1, 2, 3],\n[0.5, 0.5, 0.5]]", 3),
        ("[" * 100_000, 1),
        (":root {\n--a: #fff;\n--b: oklch(0.5 0.1);\n}", 3),
    ],
    ids=range(16),
)
def test_a_bad_file_names_its_line(load, text, line):
    with pytest.raises(DataError, match=rf"colors, line {line}\b"):
        load(text)


def test_files_that_are_no_palettes(load, tmp_path):
    for content, cause in [
        ("", "holds no colors"),
        ("GIMP Palette\n# nothing", "holds no colors"),
        ("#fff\n".encode("utf-16"), "not UTF-8"),
        ("#fff\n" * 5000, "limit of 4,096"),
        (" " * 5_000_000, "too large"),
        (b"\0\1\0\0\xe0\xa5\1\0", "Aseprite"),
        (ase((b"RGB ", 1, 0, 0), (b"RGB ", 1, 0, 0))[:-15], "damaged at swatch 2"),
        (ase((b"RGB ", float("nan"), 0, 0)), "damaged at swatch 1"),
        ('{"format": "pixclust-palette", "version": 2, "colors": ["red"]}', "Upgrade"),
        ('{"format": "pixclust-palette", "version": "1", "colors": ["red"]}', "must be the number 1"),
        # Nothing past the limit is read, so the fault at the end is not reached.
        ("red," * 5000 + "rde", "limit of 4,096"),
        ("--a:red;" * 5000 + "--b:#1", "limit of 4,096"),
        (json.dumps(["red"] * 5000 + ["rde"]), "limit of 4,096"),
        (ase(*[(b"RGB ", 1, 0, 0)] * 5000)[:-15], "limit of 4,096"),
    ]:
        with pytest.raises(PixclustError, match=cause):
            load(content)
    with pytest.raises(MissingFileError):
        load_palette(tmp_path / "none.gpl")
    with pytest.raises(FileError, match="folder"):
        load_palette(tmp_path)
    with pytest.raises(OptionError, match=r"use \.gpl"):
        Palette(COLORS).save(tmp_path / "colors.doc")


def test_adobe_color_models(load):
    # CSS Color 4 gives sRGB's red as lab(54.29 80.8 69.89), which is relative to D50 too.
    assert load(ase((b"LAB ", 0.5429, 80.8, 69.89), (b"Gray", 0.2))).hex == ["#ff0000", "#333333"]
    with pytest.warns(PixclustWarning, match="CMYK"):
        assert load(ase((b"CMYK", 1, 0, 0, 0.2))).hex == ["#00cccc"]


def test_pictures_of_swatches(load):
    strip = Image.fromarray(COLORS[None])
    large = strip.resize((300, 70), Image.Resampling.NEAREST)
    assert load(encoded(strip, "png")).hex == load(encoded(large, "png")).hex == HEX
    np.testing.assert_allclose(load(encoded(large, "jpeg", quality=85)).colors, COLORS, atol=3)


@pytest.mark.parametrize("format", ["png", "gif"])
def test_an_indexed_picture_gives_its_table_with_unused_entries(load, format):
    picture = Image.new("P", (4, 4), 1)
    picture.putpalette(COLORS.tobytes())
    assert load(encoded(picture, format, optimize=False)).hex == HEX


def test_a_photo_is_not_taken_for_swatches(load, photo):
    with pytest.raises(DataError, match="pixclust palette IMAGE"):
        load(encoded(Image.fromarray(photo), "png", compress_level=0))
    with pytest.raises(DataError, match="too large for swatches"):
        load(encoded(Image.new("1", (7000, 6000)), "png"))


def test_too_large_a_picture_is_refused_by_its_header_alone(load):
    header = struct.pack(">2I5B", 7000, 6000, 8, 0, 0, 0, 0)
    with pytest.raises(DataError, match="too large for swatches"):
        load(png_chunks.join([(b"IHDR", header), (b"IDAT", b"no pixels")]))


def test_css_values_that_are_no_colors_cost_no_search_for_a_like_name(load, monkeypatch):
    monkeypatch.delattr("difflib.get_close_matches")
    assert load(":root { --gap: 12px; --font: serif; --ink: Navy }").hex == ["#000080"]


def test_names_stay_text(load):
    name = 'x */ a { --b: red } </style><i>"\n1 2 3\u2028\ud800'
    palette = Palette(COLORS[:1], given_names=(name,), title=name)
    for format in ("gpl", "css", "json", "ase"):
        assert load(saved(palette, format)).hex == HEX[:1]
    css = saved(palette, "css")
    assert (css.count(b"*/"), css.count(b"<"), css.count(b"\n")) == (1, 0, 3)
    assert json.loads(saved(palette, "json"))["colors"][0]["name"] == name
    assert "<i>" not in palette._repr_html_()


@pytest.mark.parametrize("colors", [[], [[1, 2]], [[0.5, 0.5, 0.5]], [[0, 0, 256]]])
def test_a_palette_checks_its_colors(colors):
    with pytest.raises(DataError):
        Palette(colors)


@settings(max_examples=200)
@given(st.sampled_from([*TEXTS, *FORMATS]), st.integers(0, 120), st.integers(0, 9), st.binary(max_size=4))
@pytest.mark.filterwarnings("ignore::pixclust.PixclustWarning")
def test_a_damaged_file_gives_a_palette_or_one_of_our_errors(load, sample, start, length, junk):
    content = saved(Palette(COLORS), sample) if sample in FORMATS else sample.encode()
    with contextlib.suppress(PixclustError):
        assert len(load(content[:start] + junk + content[start + length :]).table()) >= 1
