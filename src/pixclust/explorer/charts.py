"""The histogram, the scatter and the objective of a segmentation, as numbers for the front end."""

import numpy as np

from pixclust.explorer.messages import Json
from pixclust.plot.cloud import Cloud, draw_sample
from pixclust.plot.evidence import objective_name
from pixclust.results.segmentation import Segmentation

#: Pixels sampled for the charts: enough for a smooth histogram.
_SAMPLE = 20_000

#: Dots in the scatter: few enough for a browser to redraw while a slider moves.
_DOTS = 4000

#: The most bins of the histogram, which is only a few hundred pixels wide.
_BINS = 64

#: Chart coordinates are sent as whole numbers up to this, which is compact and finer than any screen.
_SCALE = 4000

#: With more classes than this, the charts are too crowded to read and slow to draw.
_MOST_CLASSES = 256


def charts(seg: Segmentation, iteration: int | None) -> dict[str, Json] | None:
    """The charts of `seg`, which is the fit at `iteration` or the finished one."""
    if seg.k > _MOST_CLASSES:
        return None
    drawn = draw_sample(seg.scene, _SAMPLE)
    return {
        "scale": _SCALE,
        "histogram": _histogram(Cloud.of(seg, None, None, (1,), drawn)),
        "scatter": _scatter(Cloud.of(seg, None, None, (2,), drawn), iteration),
        "objective": {
            "name": objective_name(seg),
            "values": np.nan_to_num([step.objective for step in seg.history]).tolist(),
            "converged": seg.converged,
        },
    }


def _histogram(cloud: Cloud) -> dict[str, Json]:
    edges, shares = found = cloud.histogram(_BINS)
    span, heights = edges[[0, -1]], np.array([0, 1.1 * found.ceiling])
    curves = cloud.curves(np.linspace(edges[0], edges[-1], 2 * _BINS), edges[1] - edges[0])
    return {
        "axes": [{"label": cloud.projection.labels[0], "span": span.tolist()}],
        "tops": _placed(shares.cumsum(axis=0), heights),
        "curves": [] if curves is None else _placed(curves, heights),
        "thresholds": _placed(cloud.thresholds(), span),
    }


def _scatter(cloud: Cloud, iteration: int | None) -> dict[str, Json]:
    labels, bounds = cloud.labels_and_bounds()
    paths = cloud.paths()
    if paths is not None:
        paths = cloud.lifted(paths[: None if iteration is None else iteration + 1])
    has_rings = len(cloud.projection.names) > 1 and cloud.gaussians() is not None
    return {
        "axes": [{"label": label, "span": span} for label, span in zip(labels, bounds.tolist(), strict=True)],
        "dots": _placed(cloud.dots(_DOTS), bounds),
        "classes": cloud.labels[:_DOTS].tolist(),
        "centers": _placed(cloud.lifted(cloud.centers()), bounds),
        "trails": [] if paths is None else _placed(np.swapaxes(paths, 0, 1), bounds),
        "rings": _placed(cloud.ellipses(), bounds) if has_rings else [],
    }


def _placed(values: np.ndarray, bounds: np.ndarray) -> Json:
    shares = (values - bounds[..., 0]) / (bounds[..., 1] - bounds[..., 0])
    return np.rint(np.nan_to_num(shares).clip(-10, 10) * _SCALE).astype(int).tolist()
