import pickle
from pathlib import Path

import numpy as np
import pytest

import pixclust
from pixclust.cli import run
from pixclust.errors import FileError

zarr = pytest.importorskip("zarr")

#: t, c, z, y, x
PIXELS = (np.random.default_rng(0).integers(0, 3, (2, 1, 3, 20, 300)) * [[[[[900]]], [[[70]]]]]).astype(
    "uint16"
)


def ome_zarr(path, pixels=PIXELS, version="0.5"):
    units = {"t": "minute", "z": "nanometer", "y": "micrometer", "x": "micrometer"}
    kinds = {"t": "time", "c": "channel"}
    axes = [{"name": name, "type": kinds.get(name, "space"), "unit": units.get(name)} for name in "tczyx"]
    steps = [
        {"type": "scale", "scale": [2, 1, 3000, 0.5, 0.25]},
        {"type": "translation", "translation": [0, 0, 1000, 7, 8]},
    ]
    ome = {
        "multiscales": [{"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}],
        "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]},
    }
    attributes = ome if version == "0.4" else {"ome": {"version": version, **ome}}
    group = zarr.create_group(path, zarr_format=2 if version == "0.4" else 3, attributes=attributes)
    group.create_array("s0", data=pixels, chunks=(1, 1, 2, 16, 128))
    return path


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_axes_sizes_and_names_are_read(tmp_path, version, either_size):
    image = pixclust.read(ome_zarr(tmp_path / "a.zarr", version=version))
    assert isinstance(image.data, np.ndarray) != either_size
    assert np.array_equal(pickle.loads(pickle.dumps(image)), np.moveaxis(PIXELS, 1, -1))
    assert (image.frames, image.frame_interval, image.band_names) == (True, 120, ("DAPI", "GFP"))
    assert (image.spacing, image.unit) == ((3, 0.5, 0.25), "µm")
    assert np.array_equal(pixclust.read(tmp_path / "a.zarr", bands=[2], page=2), PIXELS[1, 1])


def test_axes_of_one_entry_are_dropped(tmp_path):
    image = pixclust.read(ome_zarr(tmp_path / "a.zarr", PIXELS[:1, :1, :1]))
    assert (image.shape, image.frames, image.spacing) == ((20, 300), False, (0.5, 0.25))


def test_an_array_and_one_of_a_series(tmp_path):
    zarr.create_group(tmp_path / "set.zarr")
    for number in (2, 10):
        ome_zarr(tmp_path / "set.zarr" / str(number), PIXELS + number)
    with pytest.warns(pixclust.PixclustWarning, match="holds 2 images"):
        assert np.min(pixclust.read(tmp_path / "set.zarr")) == 2
    assert np.min(pixclust.read(tmp_path / "set.zarr", page=2)) == 10
    zarr.create_array(tmp_path / "plain", data=PIXELS[0, :, 0])
    assert np.array_equal(
        pixclust.read(tmp_path / "plain", channel_axis=0), np.moveaxis(PIXELS[0, :, 0], 0, -1)
    )


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_labels_are_a_valid_pyramid_that_lines_up(tmp_path, version, either_size):
    models = pytest.importorskip(f"ome_zarr_models.v{version.replace('.', '')}")
    result = pixclust.segment(ome_zarr(tmp_path / "a.zarr", version=version), 3).merge({"a": 0, "b": [1, 2]})
    result.save(tmp_path / "b.ome.zarr", codes=[4, 9], colors=["red", "blue"])
    group = zarr.open_group(tmp_path / "b.ome.zarr", mode="r")
    attributes = models.ImageLabel.from_zarr(group).attributes
    ome = getattr(attributes, "ome", attributes)
    assert [(color.label_value, color.rgba) for color in ome.image_label.colors] == [
        (4, (255, 0, 0, 255)),
        (9, (0, 0, 255, 255)),
        (0, (0, 0, 0, 0)),
    ]
    scale, translation = ome.multiscales[0].datasets[1].coordinateTransformations
    assert (scale.scale, translation.translation) == ([120, 3, 1, 0.5], [0, 1, 7, 8])
    assert np.array_equal(group["0"], np.array([4, 9])[result.labels])
    assert np.array_equal(group["1"], group["0"][..., ::2, ::2])

    result.save_memberships(tmp_path / "m.zarr")
    models.Image.from_zarr(zarr.open_group(tmp_path / "m.zarr", mode="r"))
    memberships = pixclust.read(tmp_path / "m.zarr")
    assert memberships.band_names == ("a", "b")
    assert np.array_equal(memberships, result.memberships())


def test_a_picture_stays_one(tmp_path, photo):
    result = pixclust.segment(photo, 3)
    result.save(tmp_path / "a.zarr", render=True)
    image = pixclust.read(tmp_path / "a.zarr")
    assert image.picture and np.array_equal(image, result.render())


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    path, result = ome_zarr(tmp_path / "a.zarr"), pixclust.segment(PIXELS[0, 0, 0], 3)
    before = contents(tmp_path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    def failing_rename(source, target, rename=Path.rename):
        return full_disk() if source.suffix == ".part" else rename(source, target)

    for name, fault in (("zarr.Array.__setitem__", full_disk), ("pathlib.Path.rename", failing_rename)):
        with monkeypatch.context() as patch, pytest.raises(FileError, match="No space"):
            patch.setattr(name, fault)
            result.save(path)
        assert contents(tmp_path) == before
    result.save(path)
    assert sorted(each.name for each in path.iterdir()) == ["0", "1", "zarr.json"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("stranger", ["notes.txt", "zarr.json", "in.zarr/s0/notes.txt", "in.zarr/7/1"])
def test_no_other_folder_is_replaced(tmp_path, stranger):
    target = ome_zarr(tmp_path / "in.zarr") if "/" in stranger else tmp_path
    (tmp_path / stranger).parent.mkdir(exist_ok=True)
    (tmp_path / stranger).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(FileError, match=r"not a Zarr folder|not part of Zarr"):
        pixclust.segment(PIXELS[0, 0, 0], 3).save(target, format="zarr")
    assert contents(tmp_path) == before


def test_the_command_takes_a_zarr_folder_for_one_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ome_zarr(Path("in/a.ome.zarr"))
    ome_zarr(Path("in/not.zarr/b"))
    before = contents("in/a.ome.zarr")
    assert run(["segment", "in", "-k", "3"]) == 0
    assert (
        pixclust.read("in/a.classes.ome.zarr").shape == pixclust.read("in/not.zarr/b.classes.ome.zarr").shape
    )
    assert run(["segment", "in", "-k", "3", "--overwrite"]) == 0
    assert "Skipping 1 earlier result" in capsys.readouterr().err
    one = ["segment", "in/a.ome.zarr/", "-k", "2"]
    assert run([*one, "-o", "out.zarr/", "--mask", "in/a.classes.ome.zarr"]) == 0
    assert np.unique(pixclust.read("out.zarr")).tolist() == [0, 1, 255]
    assert pixclust.read("out.zarr").nodata == (255,)
    for arguments, message in (
        ([*one, "-o", "out.zarr/"], "--overwrite"),
        ([*one, "-o", "in/a.ome.zarr", "--overwrite"], "is an input"),
        ([*one, "--in-place"], "in/a.ome.zarr"),
        (
            ["segment", "in/a.ome.zarr/s0", "--channel-axis", "1", "-o", "in/a.ome.zarr", "--overwrite"],
            "an input",
        ),
        ([*one, "-o", "-", "--format", "zarr"], "cannot go to a stream"),
    ):
        capsys.readouterr()
        assert run(arguments) != 0
        assert message in capsys.readouterr().err
    assert contents("in/a.ome.zarr") == before


def test_in_place_keeps_a_picture_that_has_label_images(tmp_path, photo, capsys):
    pixclust.segment(photo, 3).save(path := tmp_path / "a.zarr", render=True)
    zarr.create_group(path / "labels")
    before = contents(path)
    assert run(["segment", str(path), "-k", "2", "--render", "--in-place"]) == 1
    assert "its label images" in capsys.readouterr().err
    assert contents(path) == before
