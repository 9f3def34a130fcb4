import csv
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pixclust


def opened(path):
    return np.asarray(Image.open(path))


@pytest.fixture
def halves(folder, photo):
    """A folder that holds the top and the bottom of the photo."""
    Path("in").mkdir()
    Image.fromarray(photo[:200:4, ::4]).save("in/a.png")
    Image.fromarray(photo[200::4, ::4]).save("in/b.png")
    return ["in/a.png", "in/b.png"]


def test_the_default_output_holds_the_labels_and_their_colors(cli):
    ran, expected = cli("segment", "photo.jpg", "-k", 5), pixclust.segment("photo.jpg", 5)
    saved = Image.open("photo.classes.png")
    assert ran.status == 0
    assert np.array_equal(saved, expected.labels)
    assert saved.getpalette()[:15] == expected.colors.ravel().tolist()
    for row, line in zip(expected.table(), ran.out.splitlines()[2:], strict=True):
        assert line.split()[:4] == [
            str(row["class"]),
            row["color"],
            f"{row['share']:.1%}",
            f"{row['pixels']:,}",
        ]


def test_json(cli):
    (record,) = cli("segment", "photo.jpg", "-k", 3, "-o", "x.npy", "--json").records
    expected = pixclust.segment("photo.jpg", 3)
    assert (record["input"], record["output"], record["k"]) == ("photo.jpg", "x.npy", 3)
    assert (record["centers"], record["shares"]) == (expected.centers.tolist(), expected.shares.tolist())
    assert np.array_equal(np.load("x.npy"), expected.labels)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--space raw --seed 3 --threads 1", {"space": "raw", "seed": 3}),
        ("--exact", {"exact": True}),
        ("--smooth 1.5 --min-region 20", {"smooth": 1.5, "min_region": 20}),
        ("--init random --n-init 2 --tol 0.5", {"method": pixclust.KMeans("random", 2, tol=0.5)}),
        (
            "--method KMeans:refine=no,max-iter=200 --trim 0.1",
            {"method": pixclust.KMeans(max_iter=200, trim=0.1, refine=False)},
        ),
        (
            "--method kmeans:init=0,0,0;red;#ffffff,tol=1",
            {"method": pixclust.KMeans([[0] * 3, [255, 0, 0], [255] * 3], tol=1)},
        ),
        ("--ignore black --ignore-tolerance 60", {"ignore": ("black", 60)}),
        ("--ignore 000000 --ignore-tolerance 60", {"ignore": ("black", 60)}),
        ("--ignore 200,100,50 --ignore-tolerance 40", {"ignore": ((200, 100, 50), 40)}),
    ],
)
def test_options_reach_the_library(cli, halves, flags, options):
    (record,) = cli("segment", halves[0], "-k", 3, "--json", *flags.split()).records
    expected = pixclust.segment(halves[0], 3, **options)
    assert record["centers"] == expected.centers.tolist()
    assert np.array_equal(opened(record["output"]), expected.labels)


@pytest.mark.parametrize(
    ("flags", "k", "method"),
    [
        ("", "auto", None),
        ("--k-min 7", pixclust.Auto(k_min=7), None),
        (
            "-k xmeans:criterion=aic --covariance full --k-max 9",
            pixclust.XMeans(k_max=9, criterion="aic", covariance="full"),
            None,
        ),
        ("-k xmeans --method gmm --covariance diag", "xmeans", pixclust.GMM("diag")),
        ("-k roughset:spacing=20 --method fcm:m=1.5", pixclust.RoughSet(spacing=20), pixclust.FCM(1.5)),
        ("--method meanshift --bandwidth 15", "auto", pixclust.MeanShift(15)),
    ],
)
@pytest.mark.filterwarnings("ignore::pixclust.PixclustWarning")
def test_settings_go_to_the_method_or_else_to_the_rule(cli, halves, flags, k, method):
    (record,) = cli("segment", halves[0], "--json", *flags.split()).records
    expected = pixclust.segment(halves[0], k, method=method)
    assert record["centers"] == expected.centers.tolist()
    assert record.get("reason") == (expected.choice and expected.choice.reason)


def test_the_table_says_why_k_was_chosen(cli):
    assert cli("segment", "photo.jpg").out.splitlines()[1] == pixclust.segment("photo.jpg").choice.reason


def test_a_shared_fit_says_why_once(cli, halves):
    assert cli("segment", "in", "--shared-model").err.count(pixclust.segment(halves)[0].choice.reason) == 1


def test_reading_options(cli, photo):
    cube = np.moveaxis(photo[::8, ::8], -1, 0)
    np.save("cube.npy", cube)
    ran = cli("segment", "cube.npy", "-k", 3, "--channel-axis", 0, "--bands", "3-2", "--json")
    assert ran.records[0]["centers"] == pixclust.segment(cube[:0:-1], 3, channel_axis=0).centers.tolist()
    assert cli("segment", "cube.npy", "-k", 3, "--channel-axis", "none", "-o", "volume.npy").status == 0
    assert np.load("volume.npy").shape == cube.shape
    tifffile.imwrite("pages.tif", cube, photometric="minisblack")
    assert cli("segment", "pages.tif", "-k", 3, "--page", 2, "-o", "page.npy").status == 0
    assert np.array_equal(np.load("page.npy"), pixclust.segment(cube[1], 3).labels)
    assert "--max-pixels 240000" in cli("segment", "photo.jpg", "-k", 3, "--max-pixels", 999).errors[0]


def test_mask_values_are_left_out(cli):
    codes = np.arange(400 * 600).reshape(400, 600).astype(np.uint8) % 10
    Image.fromarray(codes).save("clouds.png")
    cli("segment", "photo.jpg", "-k", 3, "--mask", "clouds.png", "--mask-values", "3,8-9", "-o", "x.npy")
    assert np.array_equal(np.load("x.npy") == 255, np.isin(codes, [3, 8, 9]))


def test_render_and_memberships(cli, halves):
    assert (
        cli("segment", "in", "-k", 3, "--render", "--format", "tif", "-o", "o", "--memberships", "m").status
        == 0
    )
    expected = pixclust.segment("in/b.png", 3)
    assert np.array_equal(opened("o/b.tif"), expected.render())
    assert np.array_equal(pixclust.read("m/b.memberships.tif"), expected.memberships())


def test_a_shared_model_is_saved_merged_and_applied(cli, halves):
    flags = ["-k", "4", "--shared-model", "--merge", "dark=0", "--merge", "=light=2-3", "--merge", "dark=1"]
    ran = cli(
        "segment", "in", "-o", "out", *flags, "--save-model", "m.json", "--csv", "out/all.csv", "--json"
    )
    expected = [each.merge({"dark": [0, 1], "=light": [2, 3]}) for each in pixclust.segment(halves, 4)]
    assert [record["names"] for record in ran.records] == [["dark", "=light"]] * 2
    rows = list(csv.DictReader(Path("out/all.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["input"], row["name"]) for row in rows] == [
        (a, b) for a in halves for b in ("dark", "'=light")
    ]
    assert [int(row["pixels"]) for row in rows] == [count for each in expected for count in each.counts]
    assert cli("segment", "in/b.png", "--model", "m.json", "-o", "again.png").status == 0
    assert np.array_equal(opened("again.png"), expected[1].labels)
    assert np.array_equal(opened("out/b.png"), expected[1].labels)


def test_each_input_may_save_its_own_model(cli, halves):
    cli("segment", "in", "-k", 3, "--save-model", "models")
    assert np.array_equal(
        pixclust.load_model("models/b.model.json").apply("in/b.png").labels, opened("in/b.classes.png")
    )


def test_a_fit_that_is_cut_short_says_so(cli):
    ran = cli("segment", "photo.jpg", "-k", 9, "--init", "random", "--max-iter", 1, "-q")
    assert (ran.status, ran.out) == (0, "")
    assert "Warning:" in ran.err
    assert "--max-iter" in ran.err


def test_each_input_gets_its_plot(cli, halves):
    pytest.importorskip("matplotlib")
    assert cli("segment", "in", "-k", 3, "--plot", "plots").status == 0
    assert not np.array_equal(opened("plots/a.plot.png"), opened("plots/b.plot.png"))
    assert cli("segment", halves[0], "-k", 3, "-o", "x.png", "--plot", "fit.doc").status == 2
    assert not Path("x.png").exists()


@pytest.mark.parametrize("kind", ["summary", "histogram", "scatter", "trajectory", "memberships", "choice"])
def test_every_figure_is_reached(cli, monkeypatch, kind):
    monkeypatch.setattr(f"pixclust.plot.{kind}", lambda result: f"{kind} of {result.k}")
    monkeypatch.setattr("pixclust.plot.save", lambda figure, target: Path(target).write_text(figure))
    assert cli("segment", "photo.jpg", "-k", 3, "--plot", "fit.svg", "--plot-kind", kind).status == 0
    assert Path("fit.svg").read_text() == f"{kind} of 3"


def test_a_missing_extra_is_named_before_the_work(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    ran = cli("segment", "photo.jpg", "-k", 3, "--plot", "fit.png")
    assert ran.status == 1
    assert "[plot]" in ran.errors[0]
    assert not Path("photo.classes.png").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("photo.jpg -k 0", "k must be"),
        ("photo.jpg -k 2.5", "2.5"),
        ("photo.jpg -k outo", "Did you mean 'auto'"),
        ("photo.jpg --k-min 5 --k-max 3", "k_min"),
        ("photo.jpg --method meanshift -k 3", "cannot apply"),
        ("photo.jpg --method meanshift --k-max 3", "--k-max cannot apply"),
        ("photo.jpg -k 3 --colour red", "--colour"),
        ("photo.jpg -k 3 --space lba", "Did you mean 'lab'"),
        ("photo.jpg -k 3 --method kmean", "Did you mean 'kmeans'"),
        ("photo.jpg -k 3 --method kmeans:ninit=2", "Did you mean 'n_init'"),
        ("photo.jpg -k 3 --method kmeans:refine=maybe", "true or false"),
        ("photo.jpg -k 3 --method kmeans:tol=1 --tol 2", "twice"),
        ("photo.jpg -k 3 --max-iter many", "max_iter"),
        ("photo.jpg -k 3 --bandwidth 3", "--bandwidth cannot apply"),
        ("photo.jpg -k 3 --k-max 5", "--k-max cannot apply"),
        ("photo.jpg -k 3 --model m.json", "-k cannot apply"),
        ("photo.jpg -k 3 --threads 0", "threads"),
        ("photo.jpg -k 3 --bands 1-", "--bands"),
        ("photo.jpg -k 3 --merge plants", "plant=2,5"),
        ("photo.jpg -k 3 --mask-values 3", "without --mask"),
        ("photo.jpg -k 3 --ignore-tolerance 3", "without --ignore"),
        ("photo.jpg -k 3 --plot-kind scatter", "without --plot"),
        ("photo.jpg -k 3 --plot fit.png --plot-kind pie", "scatter"),
        ("photo.jpg -k 3 -o x.jpg", "--render"),
        ("photo.jpg -k 3 --in-place", "--render"),
        ("photo.jpg -k 3 -o x.png --format tif", "contradicts"),
        ("photo.jpg -k 3 -o x.tif --memberships x.tif", "Two outputs"),
        ("photo.jpg -k 3 --memberships x.png", ".tif"),
        ("photo.jpg -k 3 -o - --json", "standard output"),
        ("photo.jpg -k 3 --csv -", "standard output"),
        ("photo.jpg - -k 3", "only input"),
        (". -k 3 -o -", "folder"),
        (". -k 3 -o x.png", "must be a folder"),
        (". -k 3 --merge a=1,2", "--shared-model"),
        (". -k 3 --save-model m.json", "--shared-model"),
    ],
)
def test_wrong_usage_is_one_line_and_writes_nothing(cli, line, cause):
    ran = cli("segment", *line.split())
    assert (ran.status, ran.out, len(ran.errors)) == (2, "", 1)
    assert cause in ran.errors[0]
    assert [path.name for path in Path().iterdir()] == ["photo.jpg"]


@pytest.mark.parametrize("cleaning", [(), ("--smooth", 3), ("--min-region", 40)])
def test_merging_a_saved_model_moves_no_pixel_between_groups(cli, cleaning):
    cli("segment", "photo.jpg", "-k", 4, "--save-model", "model.json")
    apply = "segment", "photo.jpg", "--model", "model.json", *cleaning
    cli(*apply, "-o", "apart.npy")
    cli(*apply, "--merge", "even=0,2", "--merge", "odd=1,3", "-o", "merged.npy")
    np.testing.assert_array_equal(np.load("merged.npy"), np.load("apart.npy") % 2)
