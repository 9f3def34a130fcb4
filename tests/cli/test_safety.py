"""What --in-place and --overwrite may and may not destroy."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pixclust
from pixclust.cli.batches.batch import Batch
from pixclust.cli.groups import Files
from pixclust.errors import FileError, OptionError

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

GRAY = np.random.default_rng(0).integers(0, 256, (24, 32), dtype=np.uint8)
COLOR = np.random.default_rng(1).integers(0, 256, (24, 32, 3), dtype=np.uint8)
GRID = rasterio.Affine(10, 0, 500, 0, -10, 900)
WORLD = "10\n0\n0\n-10\n505\n895\n"
SEGMENT = ("segment", "-k", 2)


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def picture(name, pixels=COLOR):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name)


def scene(name, pixels=COLOR, driver="GTiff", colormap=None):
    planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    with rasterio.open(name, "w", driver, 32, 24, len(planes), "EPSG:32630", GRID, planes.dtype) as file:
        file.write(planes)
        if colormap:
            file.write_colormap(1, colormap)


def pages(name):
    first, *others = (Image.fromarray(COLOR[..., band]) for band in range(3))
    first.save(name, save_all=True, append_images=others)


def volume(name):
    nibabel = pytest.importorskip("nibabel")
    nibabel.save(nibabel.Nifti1Image(COLOR, np.eye(4)), name)


def place(name):
    with rasterio.open(name) as file:
        return file.transform


def refused(cli, *arguments):
    """The one error of a command that changes no file."""
    before = contents()
    ran = cli(*arguments)
    assert (ran.status, len(ran.errors), contents()) == (1, 1, before)
    return ran.errors[0]


STRIPES = np.arange(100, dtype=np.uint8).repeat(40).reshape(100, 40)

MEASUREMENTS = {
    "instances.png": lambda name: picture(name, GRAY.astype(np.uint16)),
    "classes.png": lambda name: picture(name, GRAY % 6),
    "void.png": lambda name: picture(name, STRIPES.choose(np.array([0, 12, 20, 255], np.uint8), mode="wrap")),
    "nuclei.png": lambda name: picture(name, STRIPES),
    "depth.png": lambda name: picture(name, GRAY * np.uint16(200)),
    "sensor.tif": lambda name: tifffile.imwrite(name, COLOR * np.uint16(16), photometric="rgb"),
    "floats.tif": lambda name: tifffile.imwrite(name, GRAY / np.float32(255)),
    "floats.npy": lambda name: np.save(name, GRAY / 255),
    "bands.tif": lambda name: scene(name, COLOR * np.uint16(200)),
    "cover.tif": lambda name: scene(name, GRAY % 3, colormap={n: (80 * n, 9, 9, 255) for n in range(3)}),
    "head.nii.gz": volume,
}


@pytest.mark.parametrize("command", [SEGMENT, ("binarize",), ("regions",), (*SEGMENT, "--shared-model")])
@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_are_not_replaced(cli, name, command):
    MEASUREMENTS[name](name)
    assert "would lose" in refused(cli, *command, name, "--in-place", "--overwrite")


def test_quantize_replaces_class_numbers_that_it_holds_exactly(cli):
    picture("classes.png", GRAY % 6)
    assert cli("quantize", "classes.png", "--in-place").status == 0
    assert np.array_equal(Image.open("classes.png").convert("L"), GRAY % 6)


@pytest.mark.parametrize("line", ["void.png", "void.png --shared-palette", "nuclei.png --colors 16"])
def test_quantize_does_not_renumber_a_mask(cli, line):
    name, *more = line.split()
    MEASUREMENTS[name](name)
    assert "class numbers" in refused(cli, "quantize", name, "--in-place", *more)


@pytest.mark.parametrize("more", [(), ("--shared-palette",), ("-o", "depth.png"), ("-o", ".")])
def test_quantize_spares_16_bit_gray(cli, more):
    MEASUREMENTS["depth.png"]("depth.png")
    assert "16-bit" in refused(cli, "quantize", "depth.png", "--in-place", *more)


@pytest.mark.parametrize(
    "line", ["binarize a.tif --page 2", "quantize a.gif --page 1", "segment a.png -k 2 --bands 1 -o a.png"]
)
def test_a_file_that_was_read_in_part_is_not_replaced(cli, line):
    pages("a.tif"), pages("a.gif"), picture("a.png")
    assert "would lose" in refused(cli, *line.split(), "--in-place")


@pytest.mark.parametrize(
    "name, make",
    [
        ("pages.tif", pages),
        ("aerial.tif", scene),
        ("drawing.png", lambda name: picture(name, STRIPES // 25 * 85)),
        ("levels.png", lambda name: picture(name, GRAY * np.uint16(257))),
        ("photo.tif", lambda name: tifffile.imwrite(name, COLOR * np.uint16(250), photometric="rgb")),
    ],
)
def test_ordinary_pictures_are_replaced(cli, name, make):
    make(name)
    shape = pixclust.read(name).shape
    assert cli(*SEGMENT, name, "--in-place").status == 0
    result = pixclust.read(name)
    assert result.shape == shape and len(np.unique(np.asarray(result).reshape(result.size, -1), axis=0)) == 2


@pytest.mark.parametrize("sidecar", ["a.png.aux.xml", "a.png.msk", "a.png.OVR", "a.pgw", "a.wld"])
def test_a_stale_sidecar_goes_only_with_overwrite(cli, sidecar):
    Path(sidecar).write_text(WORLD)
    assert "--overwrite" in refused(cli, *SEGMENT, "photo.jpg", "-o", "a.png")
    assert cli(*SEGMENT, "photo.jpg", "-o", "a.png", "--overwrite").status == 0
    assert set(contents()) == {"photo.jpg", "a.png"}


@pytest.mark.parametrize("sidecar", ["a.png.ovr", "a.png.vat.dbf", "a.pgw", "a.prj"])
@pytest.mark.parametrize("use", [("a.png",), ("b.png", "--mask", "a.png")])
def test_the_sidecars_of_inputs_and_masks_are_protected(cli, sidecar, use):
    picture("a.png", GRAY), picture("b.png")
    Path(sidecar).write_text(WORLD)
    assert "a part of a.png" in refused(cli, *SEGMENT, *use, "--csv", sidecar, "--overwrite")


def test_a_mask_is_not_removed_as_a_sidecar(cli):
    picture("a.png")
    tifffile.imwrite("a.png.msk", GRAY)
    assert "a mask" in refused(cli, *SEGMENT, "a.png", "--mask", "a.png.msk", "--in-place", "--overwrite")


@pytest.mark.parametrize("named, other", [("cube.hdr", "cube.dat"), ("cube.dat", "cube.hdr")])
def test_a_cube_is_protected_by_either_name(cli, named, other):
    scene("cube.dat", driver="ENVI")
    assert f"a part of {named}" in refused(cli, *SEGMENT, named, "--csv", other, "--overwrite")


def test_the_other_files_of_an_ome_set_are_protected(cli):
    xml = '<?xml version="1.0"?><OME><BinaryOnly MetadataFile="set.companion.ome"/></OME>'
    tifffile.imwrite("a.ome.tif", GRAY, description=xml, metadata=None)
    tifffile.imwrite("b.ome.tif", GRAY)
    Path("set.companion.ome").write_text('<OME><UUID FileName="b.ome.tif"/></OME>')
    for part in ("set.companion.ome", "b.ome.tif"):
        assert "a part of a.ome.tif" in refused(cli, *SEGMENT, "a.ome.tif", "--csv", part, "--overwrite")


@pytest.mark.parametrize("command", [SEGMENT, ("quantize",)])
def test_in_place_keeps_the_sidecars_that_give_the_place(cli, command):
    picture("world.png"), Path("world.pgw").write_text(WORLD)
    scene("noted.png", driver="PNG")
    before = contents()
    assert cli(*command, "world.png", "noted.png", "--in-place").status == 0
    after = contents()
    assert {name for name in before if after[name] != before[name]} == {"world.png", "noted.png"}
    assert place("world.png") == place("noted.png") == GRID


def test_in_place_through_a_link_does_not_lose_the_place(cli):
    scene("noted.png", driver="PNG")
    Path("link.png").symlink_to("noted.png")
    cli("quantize", "link.png", "--in-place", "--overwrite")
    assert place("noted.png") == GRID


def test_another_pictures_world_file_is_neither_removed_nor_inherited(cli):
    picture("a.jpg"), Path("a.wld").write_text(WORLD)
    assert "belongs to a.jpg" in refused(cli, *SEGMENT, "photo.jpg", "-o", "a.png", "--overwrite")
    with pytest.raises(FileError, match=r"belongs to a\.jpg"):
        pixclust.segment(COLOR, 2).save("a.png")
    assert cli(*SEGMENT, "a.jpg", "-o", "a.png").status == 0
    assert place("a.png") == place("a.jpg") == GRID


def test_names_work_up_to_the_limit_of_the_file_system(cli):
    scene("a.tif")
    for source, suffix in (("photo.jpg", ".png"), ("a.tif", ".tif")):
        assert cli(*SEGMENT, source, "-o", "x" * 251 + suffix).status == 0
    assert place("x" * 251 + ".tif") == GRID
    assert "save as .tif" in refused(cli, *SEGMENT, "a.tif", "-o", "y" * 251 + ".png")
    assert "256 bytes" in refused(cli, *SEGMENT, "a.tif", "-o", "y" * 252 + ".tif")
    Path("photo.jpg").rename(name := "z" * 243 + ".jpg")
    assert "256 bytes" in refused(cli, "palette", name, "-o", "z" * 252 + ".gpl")
    assert "257 bytes" in refused(cli, "quantize", name)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_linked_file_is_processed_once_and_stays_linked(cli, link):
    picture("in/b.png"), picture("in/c.png")
    link(Path("in/b.png").absolute(), "in/a.png")
    ran = cli("quantize", "in", "--in-place", "--json")
    assert (ran.status, len(ran.records)) == (0, 2)
    assert Path("in/a.png").samefile("in/b.png")
    assert Path("in/a.png").read_bytes() == Path("in/c.png").read_bytes() != b""
    assert (
        pixclust.read("in/a.png").shape == GRAY.shape and Path("in/a.png").read_bytes()[25] == 3
    )  # Indexed.


@pytest.mark.parametrize("stop", [OptionError, KeyboardInterrupt])
def test_a_batch_that_stops_reports_the_files_that_were_done(cli, capsys, stop):
    cli("--version")
    third_started = threading.Event()

    def work(job):
        if job.name == "a":
            third_started.wait(10)
            raise stop("stop")
        if job.name == "c":
            third_started.set()
        return {}

    batch = Batch("classes", Files(("a", "b", "c")))
    if stop is KeyboardInterrupt:  # It reaches the main thread alone, here while that reports a failure.
        stop, expected = ValueError, KeyboardInterrupt
        batch._report = lambda *_: signal.default_int_handler(signal.SIGINT, None)
    else:
        expected = stop
    with pytest.raises(expected):
        batch.run(work, lambda job, _: job.name, threads=2)
    assert "b" in capsys.readouterr().out.split()


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root may give a file away")
def test_a_replaced_file_keeps_its_owner_and_group(cli):
    picture("a.png")
    os.chown("a.png", 1234, 5678), Path("a.png").chmod(0o640)
    assert cli("quantize", "a.png", "--in-place").status == 0
    status = Path("a.png").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


def test_workers_of_a_cluster_spare_measurements_too(cli):
    distributed = pytest.importorskip("distributed")
    picture("in/photo.png"), picture("in/depth.png", GRAY * np.uint16(200))
    before = contents()
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        ran = cli(*SEGMENT, "in", "--in-place", "--scheduler", cluster.scheduler_address)
    assert len(ran.errors) == 1 and "16-bit" in ran.errors[0]
    assert {name for name, now in contents().items() if now != before[name]} == {str(Path("in/photo.png"))}


def test_a_geotiff_keeps_the_sidecars_that_agree_with_it(cli):
    scene("a.tif"), Path("a.tfw").write_text(WORLD)
    picture("b.jpg"), Path("b.wld").write_text(WORLD)
    assert cli(*SEGMENT, "a.tif", "--in-place").status == cli(*SEGMENT, "b.jpg", "-o", "b.tif").status == 0
    assert Path("a.tfw").read_text() == Path("b.wld").read_text() == WORLD
    assert place("a.tif") == place("b.tif") == GRID


def test_a_sensor_file_stays_with_its_own_scene_only(cli):
    terms = {
        f"{axis}_{part}_coeff": [1.0] + [0.0] * 19 for axis in ("line", "samp") for part in ("num", "den")
    }
    terms |= {"line_num_coeff": np.eye(20)[2].tolist(), "samp_num_coeff": np.eye(20)[1].tolist()}
    sizes = {
        f"{axis}_{part}": 12.5
        for axis in ("height", "lat", "long", "line", "samp")
        for part in ("off", "scale")
    }
    options = {"rpcs": rasterio.rpc.RPC(**terms, **sizes), "dtype": "uint8", "RPB": "YES"}
    with rasterio.open("a.tif", "w", "GTiff", 32, 24, 3, **options) as file:
        file.write(np.moveaxis(COLOR, -1, 0))
    before = Path("a.RPB").read_bytes()
    assert cli(*SEGMENT, "a.tif", "--in-place").status == 0
    assert Path("a.RPB").read_bytes() == before
    assert "a.RPB" in refused(cli, *SEGMENT, "photo.jpg", "-o", "a.tiff", "--overwrite")
