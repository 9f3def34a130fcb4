import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust import plot
from pixclust.errors import DataError, FileError, MissingExtraError, OptionError

FIGURES = [plot.summary, plot.histogram, plot.scatter, plot.trajectory, plot.memberships, plot.choice]


@pytest.fixture(scope="module")
def small(photo):
    return photo[::8, ::8]


@pytest.fixture(scope="module")
def seg(small):
    return pixclust.segment(small, 3)


def cube(small):
    bands = np.concatenate([small, small[::-1]], axis=-1).astype(np.float32)
    bands[:5, :5] = np.nan
    return pixclust.read(bands, channel_axis=-1)


KINDS = {
    "gray mixture": lambda small: pixclust.segment(small[..., 0], 3, method="gmm"),
    "color mean shift": lambda small: pixclust.segment(small, method="meanshift"),
    "fuzzy bands with gaps": lambda small: pixclust.segment(cube(small), 3, method="fcm", space="chroma"),
    "merged volume": lambda small: pixclust.segment(small.T, 3, channel_axis=None).merge({"$x": [0, 2]}),
    "document": lambda small: pixclust.binarize(small, document=True),
    "one flat pixel": lambda small: pixclust.segment(small[:1, :1], 2, method="gmm"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_draws_every_kind_of_result(small, kind):
    result = KINDS[kind](small)
    for draw in (each for each in FIGURES if result.history or each is not plot.trajectory):
        stream = io.BytesIO()
        plot.save(draw(result), stream, dpi=20)
        assert np.asarray(Image.open(stream).convert("L")).std() > 1, draw.__name__


def test_summary_shows_the_image_its_classes_and_their_shares(seg, small):
    original, classes, shares = plot.summary(seg).axes
    assert np.array_equal(original.images[0].get_array()[..., :3], small)
    assert np.array_equal(classes.images[0].get_array()[..., :3], seg.render())
    assert np.allclose([bar.get_width() for bar in shares.patches], seg.shares)


def test_a_histogram_gives_each_class_the_area_of_its_share(small):
    result = pixclust.segment(small[..., 1], 5)
    areas = [
        abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        for x, y in (
            path.vertices.T for path in plot.histogram(result, bins=256).axes[0].collections[0].get_paths()
        )
    ]
    assert np.allclose(areas, 100 * result.shares)


@pytest.mark.parametrize("draw", [plot.histogram, plot.scatter, plot.trajectory])
def test_more_classes_need_no_more_artists(small, draw):
    method = pixclust.GMM(max_iter=2)
    few, many = (draw(pixclust.segment(small, k, method=method)).axes[0].get_children() for k in (25, 60))
    assert len(few) == len(many)


def test_memberships_shows_each_class_and_the_doubt(small):
    fuzzy = pixclust.segment(small, 3, method="fcm")
    *maps, doubt = (ax.images[0].get_array() for ax in plot.memberships(fuzzy).axes if ax.images)
    assert np.array_equal(np.stack(maps, axis=-1), fuzzy.memberships())
    ranked = np.sort(fuzzy.memberships(), axis=-1)
    assert np.allclose(doubt, ranked[..., -2] / ranked[..., -1])


def test_kmeans_is_unsure_halfway_between_centers():
    ramp = np.tile(np.arange(101, dtype=np.uint8), (3, 1))
    doubt = plot.memberships(pixclust.segment(ramp, 2)).axes[2].images[0].get_array()
    assert doubt[0].argmax() == 50
    assert doubt[0, 25] < 0.05


def test_merged_classes_are_sure_of_their_inner_border():
    steps = np.repeat(np.uint8([[0, 20, 100, 120, 220, 240]]), 3, axis=0)
    merged = pixclust.segment(steps, 3, space="raw").merge({"dark": [0, 1]})
    doubt = plot.memberships(merged).axes[2].images[0].get_array()
    assert np.allclose(doubt[0], 10 / np.array([230, 210, 130, 110, 110, 130]))


def test_trajectory_follows_the_history(small):
    result = pixclust.segment(small, 2, method=pixclust.KMeans(init="random"))
    paths, objective = plot.trajectory(result, along=("L", "a")).axes
    assert np.allclose(
        paths.collections[1].get_segments()[1], [step.centers[1, :2] for step in result.history]
    )
    assert np.allclose(objective.lines[0].get_ydata(), [step.objective for step in result.history])
    with pytest.raises(DataError, match="no iterations"):
        plot.trajectory(result.model.apply(small))


@pytest.mark.parametrize("rule", ["auto", "xmeans", "gmeans", "roughset"])
def test_choice_shows_a_rules_evidence_and_the_spectra(small, rule):
    result = pixclust.segment(cube(small), rule)
    figure = plot.choice(result)
    assert result.choice.grounds in figure.get_suptitle().replace("\n", " ")
    assert dict(figure.axes[0].lines[0].get_xydata()) == result.choice.scores
    assert np.allclose(figure.axes[1].lines[0].get_ydata(), result.centers[0])


def test_scatter_draws_pixels_in_their_own_colors(seg):
    dots = plot.scatter(seg, "rgb", ("R", "G")).axes[0].collections[0]
    assert np.allclose(dots.get_facecolors()[:, :2] * 255, dots.get_offsets())


def test_scatter_in_three_dimensions(seg):
    figure = plot.scatter(seg, "oklab", ("PC1", "PC2", "PC3"), ellipses=True)
    assert figure.axes[0].get_zlabel() == "PC3 (Oklab)"
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda seg: plot.scatter(seg, along=("R", "G")), "one of L, a, b, PC1"),
        (lambda seg: plot.scatter(seg, along=("L", "PC1")), "one of PC1"),
        (lambda seg: plot.scatter(seg, along=("L", "L")), "twice"),
        (lambda seg: plot.scatter(seg, along="L"), "2 or 3"),
        (lambda seg: plot.scatter(seg, along=()), "2 or 3"),
        (lambda seg: plot.scatter(seg, "hsv"), "space must be"),
        (lambda seg: plot.scatter(seg, along=("L", "a", "b"), borders=True), "borders cannot apply"),
        (lambda seg: plot.histogram(seg, bins=0), "bins must be"),
        (lambda seg: plot.summary([seg]), "Pass one of them"),
    ],
)
def test_wrong_options_are_named(seg, draw, message):
    with pytest.raises(OptionError, match=message):
        draw(seg)


@pytest.mark.parametrize(("suffix", "mark"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_saving_gives_the_same_bytes_each_time(seg, tmp_path, suffix, mark):
    first, second = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    for path in (first, second):
        plot.save(plot.histogram(seg, bins=8), path, dpi=20)
    assert first.read_bytes().startswith(mark)
    assert first.read_bytes() == second.read_bytes()


def test_a_failed_save_keeps_the_old_file(seg, tmp_path):
    (path := tmp_path / "old.png").write_bytes(b"old")
    figure = plot.summary(seg)
    with pytest.raises(OptionError, match=r"use \.png, \.svg or \.pdf"):
        plot.save(figure, tmp_path / "figure.jpg")
    with pytest.raises(FileError, match="folder does not exist"):
        plot.save(figure, tmp_path / "nowhere" / "figure.png")
    figure.suptitle(r"$\unknown$")
    with pytest.raises(ValueError, match="unknown"):
        plot.save(figure, path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_a_files_name_is_no_formula(small, tmp_path):
    Image.fromarray(small).save(path := tmp_path / "$a_^$ <b>.png")
    plot.save(plot.summary(pixclust.segment(path, 2)), stream := io.BytesIO(), format="svg")
    assert b"$a_^" in stream.getvalue()


def test_figures_follow_a_dark_style(seg):
    with matplotlib.rc_context({"figure.facecolor": "black", "text.color": "white"}):
        assert max(plot.histogram(seg).axes[0].get_facecolor()[:3]) < 0.3


def test_matplotlib_is_needed_only_to_draw(seg, monkeypatch):
    code = "import sys, pixclust; pixclust.plot.summary; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(MissingExtraError, match=r"\[plot\]"):
        plot.summary(seg)
