"""`binarize`: dark and light."""

import warnings
from dataclasses import replace
from typing import Any

from pixclust.binarizing.division import real_division
from pixclust.binarizing.result import Binarization
from pixclust.binarizing.thresholds import divided_at, is_blank, one_sided, threshold_of, with_one_crossing
from pixclust.checks import checked_seed, flag
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Method, Run, Step
from pixclust.cluster.registry import as_method
from pixclust.errors import OptionError, PixclustWarning
from pixclust.image.ignore import Ignore, as_ignore
from pixclust.image.scene import Scene
from pixclust.pipeline.fitting import Fitted, Labeling, fit_and_label, label_scenes
from pixclust.pipeline.inputs.gray import gray_scene
from pixclust.pipeline.inputs.scenes import is_several, open_scenes
from pixclust.pipeline.inputs.units import unless_lengths
from pixclust.pipeline.model import Model
from pixclust.pipeline.tidying import Tidying
from pixclust.runtime.threads import using_threads
from pixclust.segmenting.segment import model_of
from pixclust.summary.points import Points

#: The error hardly changes near Otsu's threshold, so the usual summary would move it by several levels of
#: 255. Types too wide for a histogram get a sample of this size, in cells that hide this share of the error.
_SAMPLE, _BLUR = 1 << 19, 2e-6


class _FineOtsu(Method):
    """The default k-means, on a summary as fine as a histogram."""

    def sample_size(self, k: int | None, n_bands: int) -> int:
        return _SAMPLE

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return _BLUR

    def fit(self, points: Points, k: int, seed: int) -> Run:
        return KMeans().fit(points, k, seed)


def binarize(
    image: Any,
    *,
    method: Method | str | None = None,
    document: bool = False,
    space: str = "auto",
    mask: Any = None,
    ignore: Any = None,
    channel_axis: Any = "auto",
    smooth: float = 0,
    min_region: int = 0,
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Sort the pixels of an image into dark (0) and light (1).

    Args:
        image: as for `segment`. A list shares one threshold, but each page of a document has its own.
        method: "kmeans", which is Otsu's threshold, "gmm" or "fcm"; or one of those with its options.
        document: find dark ink on paper that may be stained or unevenly lit.
        space: by default a color picture is judged by its gray. Any other space sorts its colors.
        exact: keep the method's threshold even if it only splits off hot pixels or halves the noise.

    The other options are those of `segment`.

    Returns:
        A `Binarization`, which is a `Segmentation` with a `threshold`; or a list of them for a list.
    """
    method, ignore, seed = as_method(method), as_ignore(ignore), checked_seed(seed)
    document, exact = flag("document", document), flag("exact", exact)
    _check_together(method, document, space)
    tidying, by_gray = Tidying(smooth, min_region), space == "auto"
    with using_threads(threads):
        space, scenes = open_scenes(image, space, mask, ignore, channel_axis)
        tidying.check_memory(scenes)
        given = scenes[0].image
        if by_gray:
            space = unless_lengths(space, method) if space == "auto" else "raw"
            scenes = [gray_scene(scene, document) for scene in scenes]
        if document:
            from pixclust.binarizing.documents import binarized_document

            results = [binarized_document(scene, method, ignore, tidying, seed) for scene in scenes]
            return results if is_several(image) else results[0]
        # Whoever sets a method's options, or asks for the exact fit, gets the split that it finds.
        checked = not exact and method == type(method)()
        if given.n_bands == 1 and given.dtype.itemsize > 2 and method == KMeans():
            method = _FineOtsu()
        fitted, labeled = fit_and_label(scenes, space, method, 2, exact=exact, seed=seed)
        model, outcome, labeled = _as_threshold(fitted, labeled, scenes, ignore, checked)
        if by_gray and given.picture and len(given.band_numbers or ()) != 1:
            model = replace(model, by_gray=True, band_numbers=given.band_numbers)
        threshold = threshold_of(model)
        results = [
            Binarization(model, scene, *tidying.tidied(model, scene, part), outcome, None, tidying, threshold)
            for scene, part in zip(scenes, labeled, strict=True)
        ]
    return results if is_several(image) else results[0]


def _check_together(method: Method, document: bool, space: str) -> None:
    if not method.takes_k:
        raise OptionError(
            f"The method {method.fit_type.kind} cannot apply: binarize needs exactly two classes."
        )
    if isinstance(init := getattr(method, "init", None), tuple) and (len(init) != 2 or document):
        reason = "a document's levels are relative to its paper" if document else "binarize needs two centers"
        raise OptionError(f"This init cannot apply: {reason}.")
    if document and space != "auto":
        raise OptionError(f"space={space!r} cannot apply: a document is judged by its gray.")


def _as_threshold(
    fitted: Fitted, labeled: list[Labeling], scenes: list[Scene], ignore: Ignore | None, checked: bool
) -> tuple[Model, Run, list[Labeling]]:
    """The fit and its labels, mended if the picture is blank or the classes cross twice.

    If `checked`, a split that is no real division of the image is replaced too.
    """
    model, sample = model_of(fitted, labeled, scenes[0].image, ignore), fitted.summary.sample
    blank, outcome = is_blank(model, scenes), fitted.outcome
    mended = one_sided(model, sample) if blank else with_one_crossing(model, sample)
    is_one_band = model.space.name == "raw" and model.space.n_bands == 1 and not model.space.band_map
    if checked and is_one_band and not blank and (real := real_division(fitted, scenes)):
        first, mended = threshold_of(mended), divided_at(model, real.threshold, real.means, real.error)
        warnings.warn(
            f"The usual threshold of {scenes[0].image.name}, {first:g}, {real.fault}, so "
            f"{threshold_of(mended):g} was used. Pass exact=True (--exact) to keep the usual one.",
            PixclustWarning,
            stacklevel=3,
        )
    if mended is model:
        return model, outcome, labeled
    last = Step(mended.fit, outcome.history[-1].objective)
    outcome = outcome._replace(history=(last,) if blank else (*outcome.history, last))
    labeled, tally = label_scenes(scenes, mended.labeler)
    return replace(mended, sizes=tally.counts), outcome, labeled
