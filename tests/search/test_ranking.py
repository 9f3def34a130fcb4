import html.parser

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from pixclust import Palette
from pixclust.errors import OptionError
from pixclust.runtime.threads import using_threads
from pixclust.search.by_colors import scores_by_colors
from pixclust.search.by_example import COPY_SCORE, _compare, scores_by_example
from pixclust.search.codebook import likeness
from pixclust.search.scanning import scan
from pixclust.search.signature import LAYOUT_START, PATTERN_BYTES, SIGNATURE_BYTES, shares_of, signature_of
from pixclust.search.wishes import as_wishes

TEAL, ORANGE = (0, 128, 128), (255, 165, 0)


def painted(ground, color=None, share=0.0):
    picture = Image.new("RGB", (600, 400), ground)
    if color:
        picture.paste(color, (0, 0, round(600 * share**0.5), round(400 * share**0.5)))
    return picture


@pytest.fixture
def ranked(index, tmp_path):
    def call(pictures, *example, **query):
        for name, picture in pictures.items():
            picture.save(tmp_path / f"{name}.png")
        index.add(tmp_path)
        return [match.path.stem for match in index.search(*example, **query)]

    return call


@pytest.mark.parametrize(("scale", "quality"), [(1, 10), (0.5, 50), (0.3, 75), (3, 75)])
def test_a_copy_finds_its_original_before_lookalikes(index, photos, tmp_path, scale, quality):
    with Image.open(photos / "1.jpg") as original:
        ImageOps.mirror(original).save(photos / "mirrored.png")
        ImageEnhance.Brightness(original).enhance(1.05).save(photos / "brighter.png")
        ImageOps.scale(original, scale).save(tmp_path / "copy.jpg", quality=quality)
    index.add(photos)
    matches = index.search(tmp_path / "copy.jpg")
    assert matches[0].path == photos / "1.jpg"
    assert matches[0].score > COPY_SCORE
    assert {match.path.stem for match in matches[1:3]} == {"mirrored", "brighter"}


def test_scores_fall_from_one_and_do_not_depend_on_top(index, photos):
    index.add(photos)
    matches = index.search(photos / "0.jpg", top=100)
    scores = [match.score for match in matches]
    assert (len(scores), scores[0]) == (6, pytest.approx(1))
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] >= 0
    assert index.search(photos / "0.jpg", top=2) == matches[:2]


def test_color_counts_for_more_than_texture(ranked):
    noise = np.random.default_rng(0).normal(0, 12, (128, 192, 1))
    pictures = {
        "flat blue": painted("royalblue"),
        "flat green": painted("green"),
        "flat gray": painted("gray"),
    }
    pictures["rough red"] = Image.fromarray(np.uint8((noise + np.array([200, 50, 50])).clip(0, 255)))
    assert ranked(pictures, painted((200, 50, 50)))[0] == "rough red"


def test_every_color_beats_much_of_one(ranked):
    pictures = {"teal": painted("teal"), "both": painted("teal", "orange", 0.1), "gray": painted("gray")}
    assert ranked(pictures, colors=["teal", "orange"]) == ["both", "teal", "gray"]
    assert ranked({}, colors="teal") == ["teal", "both", "gray"]


@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
def test_shares_are_matched(ranked, share):
    pictures = {str(each): painted("teal", "orange", each) for each in (0.05, 0.3, 0.8)}
    assert ranked(pictures, colors=["teal", ("orange", share)])[0] == str(share)


@pytest.mark.parametrize(("vivid", "dull"), [("red", "sienna"), ("lime", "olive"), ("blue", "slategray")])
def test_a_small_vivid_area_is_found(ranked, vivid, dull):
    pictures = {"dull": painted(dull), "gray": painted("gray"), "spot": painted("gray", vivid, 0.001)}
    assert ranked(pictures, colors=vivid)[0] == "spot"


def test_a_word_finds_its_family_and_a_code_its_value(ranked):
    grounds = {"sky": "#6ea5dc", "navy": "#14286e", "horse": "#6b4226", "rose": "#a52a2a", "skin": "#d9c2b4"}
    pictures = {name: painted(code) for name, code in grounds.items()}
    pictures |= {"petal": painted("gray", "#e86aa6", 0.2), "ink": painted("gray", "#0000ff", 0.02)}
    assert set(ranked(pictures, colors="blue")[:2]) == {"sky", "navy"}
    best = {"#0000ff": "ink", "brown": "horse", "#a52a2a": "rose", "red": "rose", "Pink": "petal"}
    best |= {"light blue": "sky", "dark-blue": "navy"}
    assert {color: ranked({}, colors=color)[0] for color in best} == best


def shaded(color):
    """From full light to deep shade."""
    light = np.linspace(1, 0.45, 192)[:, None] * np.ones((128, 1, 1))
    return Image.fromarray(np.uint8(light * color))


@pytest.mark.parametrize(
    ("word", "patch", "other"), [("brown", "#6b4226", (250, 130, 30)), ("purple", "#7030a0", (250, 100, 200))]
)
def test_the_shadows_of_another_color_count_less_than_a_small_patch(ranked, word, patch, other):
    pictures = {"shadows": shaded(other), "patch": painted("green", patch, 0.15)}
    assert ranked(pictures, colors=word)[0] == "patch"


def test_a_subject_in_the_middle_beats_a_larger_corner(ranked):
    pictures = {"corner": painted("green", "#6b4226", 0.2), "middle": painted("green")}
    pictures["middle"].paste("#6b4226", (200, 120, 400, 280))
    assert ranked(pictures, colors="brown") == ["middle", "corner"]


def test_flat_css_orange_is_orange_and_shaded_gold_is_not(ranked):
    pictures = {"gold": shaded((240, 185, 30)), "logo": painted("white", "orange", 0.1)}
    assert ranked(pictures, colors="orange")[0] == "logo"
    assert ranked({}, colors="yellow")[0] == "gold"


def test_a_word_ranks_indexes_of_any_size():
    signatures = np.array([signature_of(painted("gray", "red", share)) for share in (0.1, 0.9)])
    scores = scores_by_colors(signatures.repeat([3000, 1], axis=0), [("red", 1)])
    assert (scores.argmax(), scores.max()) == (3000, pytest.approx(0.9**0.25, abs=0.03))
    assert scores.min() > 0.3
    assert scores_by_colors(signatures[:0], [("red", 1)]).shape == (0,)


def test_only_everyday_words_are_families():
    wishes = as_wishes(["Pale Grey:10%", "steelblue:20%", "darkblue:30%", "brown"])
    assert [color for color, _ in wishes] == ["light gray", (70, 130, 180), (0, 0, 139), "brown"]


def test_an_example_and_colors_combine(ranked):
    pictures = {"both": painted("teal", "orange", 0.1), "teal": painted("teal"), "red": painted("red")}
    assert ranked(pictures, painted("teal"), colors="orange")[0] == "both"


@pytest.mark.parametrize(
    "colors",
    [
        {"#008080": 0.75, "#ffa500": 0.25},
        {"#008080": 3, ORANGE: 1},
        ["rgb(0 128 128)", "#ffa500:25%"],
        ["008080=75", "ffa500: 25"],
        [(TEAL, 0.75), np.array(ORANGE)],
        Palette(np.array([TEAL, ORANGE]), np.array([0.75, 0.25])),
    ],
)
def test_ways_to_give_colors(colors):
    assert as_wishes(colors) == [(TEAL, 0.75), (ORANGE, 0.25)]


@pytest.mark.parametrize(
    ("colors", "cause"),
    [
        ("tael", "Did you mean 'teal'"),
        ("light brwn", "Did you mean 'light brown'"),
        ([], "1 to 32"),
        ([(300, 0, 0)], "not a color"),
        ({"red": 0}, "above 0"),
        ({"red": float("nan")}, "above 0"),
        (["red:20", "blue"], "leaves nothing"),
    ],
)
def test_bad_colors(colors, cause):
    with pytest.raises(OptionError, match=cause):
        as_wishes(colors)


def test_the_kernels_equal_numpy_on_any_threads(photo):
    signatures = np.random.default_rng(0).integers(60, size=(9001, SIGNATURE_BYTES), dtype=np.uint8)
    example = signatures[7] = signature_of(photo)
    patterns = signatures[:, :PATTERN_BYTES].view(np.int8).astype(np.float32)
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True)
    similarity, gaps = scan(_compare, signatures, 2, example, example.view(np.int8))
    np.testing.assert_allclose(similarity, (patterns @ patterns[7]).clip(0), atol=1e-5)
    layouts = signatures[:, LAYOUT_START:].astype(float)
    np.testing.assert_allclose(gaps, np.sqrt(((layouts - layouts[7]) ** 2).mean(axis=1)), rtol=1e-5)

    alike = likeness(TEAL)
    levels = np.array([*sorted(set(alike[alike > 0.003]), reverse=True), 0])
    held = np.array([shares_of(row) @ (alike[:, None] >= levels[:-1]) for row in signatures[-70:]])
    expected = (np.minimum(held, 0.2) / np.maximum(held, 0.2)) ** 0.25 @ -np.diff(levels)
    np.testing.assert_allclose(scores_by_colors(signatures, [(TEAL, 0.2)])[-70:], expected, atol=1e-4)

    with using_threads(1):
        alone = scores_by_example(signatures, example)
    np.testing.assert_array_equal(scores_by_example(signatures, example), alone)
    assert alone.argmax() == 7


def test_the_sheet_keeps_names_as_text_and_survives_a_lost_file(index, tmp_path):
    name = "<img src=x onerror=\"a('b')\"> & 海.png"
    painted("teal", "orange", 0.25).save(tmp_path / name)
    painted("teal").save(tmp_path / "lost.png")
    index.add(tmp_path)
    (tmp_path / "lost.png").unlink()
    matches = index.search(colors=["teal", "orange"])
    assert list(matches[0].colors.values())[:2] == pytest.approx([0.75, 0.25], abs=0.02)
    matches.save(tmp_path / "sheet.html", title="<script>")
    tags, texts, parser = [], [], html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, pairs: tags.append((tag, dict(pairs))),
        texts.append,
    )
    parser.feed((tmp_path / "sheet.html").read_text("utf-8"))
    (picture,) = [attributes for tag, attributes in tags if tag in ("img", "script")]
    assert (picture["alt"], picture["src"][:15], len(picture)) == (name, "data:image/jpeg", 2)
    assert {name, "<script>", "The file cannot be read now."} <= set(texts)
