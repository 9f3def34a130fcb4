"""Each kernel against the plain NumPy or SciPy that says what it must equal."""

import numpy as np
import pytest

import pixclust
from pixclust.image.scene import Scene
from pixclust.spatial.cells import shrunk
from pixclust.spatial.graph import connect, crossings, merged
from pixclust.spatial.joint_shift import joint_modes

PAGE = np.random.default_rng(0).integers(0, 256, (40, 150), np.uint8)


def test_cells_hold_the_mean_of_their_valid_pixels():
    values = np.where(PAGE > 30, PAGE, np.nan)
    values[:3, :4] = np.nan
    means, filled = shrunk(Scene.of(pixclust.read(values)), (3, 4))
    cells = np.pad(values, ((0, 2), (0, 2)), constant_values=np.nan).reshape(14, 3, 38, 4).swapaxes(1, 2)
    np.testing.assert_array_equal(filled, ~np.isnan(cells).all(axis=(2, 3)))
    np.testing.assert_allclose(means[filled][:, 0], np.nanmean(cells[filled], axis=(1, 2)))


def test_merging_adds_up_regions_and_borders():
    numbers = np.array([[0, 0, 1, -1], [2, 3, 1, -1], [2, 3, 3, -1], [-1, -1, -1, -1]])
    pairs = numbers.ravel()[crossings(numbers)]
    sums = np.array([[2.0, 0], [2, 20], [2, 2], [3, 33]])
    graph = connect(sums, pairs, np.ones((len(pairs), 1), np.float32))
    lengths = dict(zip(map(tuple, graph.pairs.tolist()), graph.borders[:, 0], strict=True))
    assert lengths == {(0, 1): 1, (0, 2): 1, (0, 3): 1, (1, 3): 2, (2, 3): 2}

    def gap(graph):
        return np.ptp((graph.sums[:, 1] / graph.sums[:, 0])[graph.pairs], axis=1)

    regions, graph = merged(graph, gap, 5)
    assert regions.tolist() == [0, 1, 0, 1]
    assert (graph.sums.tolist(), graph.borders.tolist()) == ([[4, 2], [5, 53]], [[4]])


@pytest.mark.parametrize(("shape", "radii"), [((14, 70), (3.3, 3.3)), ((5, 6, 7), (1.4, 2.6, 2.6))])
def test_joint_mean_shift_equals_the_textbook_loop(shape, radii):
    rng = np.random.default_rng(0)
    values, valid = rng.normal(0, 0.8, (2, *shape)).astype(np.float32), rng.random(shape) < 0.9
    places, colors = np.argwhere(valid) / radii, values[:, valid].T
    expected = []
    for place, color in zip(places, colors, strict=True):
        for _ in range(32):
            near = (((places - place) ** 2).sum(axis=1) <= 1) & (((colors - color) ** 2).sum(axis=1) <= 1)
            before, place, color = np.r_[place, color], places[near].mean(axis=0), colors[near].mean(axis=0)
            if ((np.r_[place, color] - before) ** 2).sum() < 0.01:
                break
        expected.append(color)
    assert np.isclose(joint_modes(values, valid, radii)[valid], expected, atol=1e-4).mean() > 0.99
