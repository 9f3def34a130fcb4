"""Each kind of layer gives the library's own labels, in the right place."""

import dask.array as da
import numpy as np
import pytest
import zarr

import pixclust


def test_rgb_is_drawn_in_the_class_colors(user_on_screen, photo):
    user, viewer = user_on_screen, user_on_screen.viewer
    viewer.add_image(photo)
    layer, expected = user.run(rule="You", k=3), pixclust.segment(photo, 3)
    np.testing.assert_array_equal(layer.data, expected.labels + 1)
    assert user.column("pixels") == list(map(str, expected.counts))
    layer.opacity = 1
    drawn = viewer.screenshot(flash=False)[..., :3].reshape(-1, 3)
    assert set(map(tuple, drawn.tolist())) - {(0, 0, 0)} == set(map(tuple, expected.colors.tolist()))


def test_channels_keep_their_names_and_their_place(user, viewer, cells):
    channels = np.stack([cells, cells[::-1], cells[:, ::-1]])
    place = {"scale": (0.5, -0.25), "translate": (7, 9), "rotate": 30, "shear": [0.2], "units": "um"}
    affine = np.array([[2.0, 0, 5], [0, 2, -3], [0, 0, 1]])
    for name, channel in zip(("DAPI", "GFP", "RFP"), channels, strict=True):
        source = viewer.add_image(channel, name=name, affine=affine, **place)
    user.tick("DAPI", "RFP")
    layer, expected = user.run(rule="You", k=3), pixclust.segment(channels[::2], 3, channel_axis=0)
    np.testing.assert_array_equal(layer.data, expected.labels + 1)
    for corner in [(0, 0), (47, 0), (47, 63)]:
        np.testing.assert_allclose(layer.data_to_world(corner), source.data_to_world(corner))
    assert (layer.name, layer.units, tuple(layer.scale)) == ("DAPI + RFP classes", source.units, (0.5, -0.25))
    np.testing.assert_allclose(layer.features["area"], expected.counts * 0.5 * 0.25 * 2**2)
    np.testing.assert_allclose(layer.features["mean_RFP"], [row["mean_2"] for row in expected.table()])


def test_objects_in_a_stack_have_their_true_volumes(user, viewer, cells):
    viewer.add_image(np.stack([cells] * 5), scale=(2000, 0.5, 0.5), units=("nm", "um", "um"))
    layer = user.run(job="Binarize", objects=True)
    assert user.status == "2 objects"
    assert (user.column("area"), user.column("unit")) == (["250", "640"], ["µm^3"] * 2)
    assert layer.data[2, [0, 10, 30], [0, 10, 35]].tolist() == [0, 1, 2]


def test_the_user_says_whether_an_axis_is_time(user, viewer, cells):
    viewer.add_image(np.stack([cells] * 5))
    user.picker.roles[0].setCurrentText("Time")
    layer = user.run(job="Binarize", objects=True)
    assert user.column("frame") == list("1122334455")
    assert layer.data[4, 30, 35] == 10


@pytest.mark.parametrize("order", ["tzc", "czt", "ztc"])
@pytest.mark.parametrize("as_array", [np.asarray, da.from_array])
def test_labeled_axes_in_any_order(user, viewer, cells, order, as_array):
    stack = np.array([np.roll(cells, 3 * shift, 1) for shift in range(12)]).reshape(2, 3, 2, 48, 64)
    moved = (*map("tzc".index, order), 3, 4)
    viewer.add_image(as_array(stack.transpose(moved)), axis_labels=(*order, "y", "x"))
    layer = user.run(rule="You", k=3, smooth=1)
    image = pixclust.read(pixclust.read(stack, channel_axis=2), stack="frames")
    labels = pixclust.segment(image, 3, smooth=1).labels[:, :, None] + 1
    expected = np.broadcast_to(labels, stack.shape).transpose(moved)
    np.testing.assert_array_equal(layer.data, expected[0] if order[0] == "c" else expected)
    assert isinstance(layer.data, type(as_array(cells)))


def test_axes_of_length_one_are_no_depth(user, viewer, cells):
    viewer.add_image(cells[None, None])
    assert user.run(job="Binarize", objects=True).data.shape == (1, 1, 48, 64)
    assert user.column("unit") == ["pixel^2"] * 2


def test_a_pyramid_stays_lazy_and_each_level_covers_the_image(user, viewer, cells):
    slide = cells.repeat(20, 0).repeat(20, 1)
    levels = [zarr.array(slide[::step, ::step], chunks=(512, 512)) for step in (1, 4)]
    viewer.add_image(levels, scale=(0.5, 0.5), translate=(10, 20))
    fine, coarse = user.run(job="Binarize").data
    assert isinstance(fine, da.Array) and isinstance(coarse, np.ndarray)
    np.testing.assert_array_equal(fine, slide > 1000)
    np.testing.assert_array_equal(coarse, slide[::2, ::2] > 1000)

    viewer.add_labels((slide < 3000).astype(np.uint8), name="dim", scale=(0.5, 0.5), translate=(10, 20))
    user.picker.mask_menu.setCurrentText("dim")
    user.picker.level.setCurrentIndex(1)
    layer = user.run(objects=True)
    assert layer.data.shape == (240, 320)
    np.testing.assert_allclose(layer.data_to_world((-0.5, -0.5)), (9.75, 19.75))
    assert user.column("area") == [str(100 * 10**2)]
    user.picker.level.setCurrentIndex(0)
    assert user.run().name == layer.name and layer not in viewer.layers


def test_a_binary_result_serves_as_a_mask_for_every_slice(user, viewer, cells):
    viewer.add_image(cells, name="plane")
    viewer.add_image(np.stack([cells] * 5), name="stack")
    user.run(job="Binarize")
    user.tick("stack")
    user.picker.mask_menu.setCurrentText("plane binary")
    layer = user.run(job="Segment", rule="You", k=2)
    np.testing.assert_array_equal(layer.data, [np.digitize(cells, [1000, 3000])] * 5)


def test_classes_keep_the_labels_and_colors_of_the_examples(user, viewer, cells):
    viewer.add_image(np.stack([cells, cells]), name="two")
    painted = np.zeros((2, 48, 64), np.int32)
    painted[0, 0, :9], painted[1, 10, 6:14], painted[0, 30, 31:45] = 300, 2, 7
    examples = viewer.add_labels(painted)
    colors = [examples.get_color(code) for code in (2, 7, 300)]
    examples.show_selected_label = True
    user.picker.examples_menu.setCurrentIndex(1)
    layer = user.run()
    np.testing.assert_array_equal(layer.data, np.array([300, 2, 7])[np.digitize(cells, [1000, 3000])])
    np.testing.assert_allclose([layer.get_color(code) for code in (2, 7, 300)], colors, atol=1 / 255)
    user.run(objects=True, object_class=7)
    assert user.column("pixels") == ["256"]
    user.run(object_class=3)
    assert user.status == "No class has the label 3. Choose one of 2, 7, 300."


@pytest.mark.parametrize(
    ("rows", "place", "message"),
    [(40, {}, "b has shape (40, 64), but a has (48, 64)."), (48, {"translate": (0, 1)}, "b does not cover")],
)
def test_layers_that_do_not_line_up_are_refused(user, viewer, cells, rows, place, message):
    viewer.add_image(cells, name="a")
    viewer.add_image(cells[:rows], name="b", **place)
    user.tick("a", "b")
    assert user.run().name == "b"
    assert user.status.startswith(message)
