"""`binarize`: dark and light."""

# The overloads overlap by design, and the first that matches is right: a str is a Sequence too.
# mypy: disable-error-code="overload-overlap"

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack, overload

from pixclust.binarizing.division import real_division, without_hot_pixels
from pixclust.binarizing.levels import FineOtsu, fit_two_classes
from pixclust.binarizing.noise import is_dark_frame
from pixclust.binarizing.result import Binarization
from pixclust.binarizing.thresholds import divided_at, is_blank, one_sided, threshold_of, with_one_crossing
from pixclust.checks import checked_seed, flag
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Method, Run, Step
from pixclust.cluster.registry import as_method
from pixclust.color.spaces import Space
from pixclust.errors import OptionError, PixclustWarning
from pixclust.image.ignore import IgnoreLike, as_ignore
from pixclust.image.scene import Scene
from pixclust.io.arrays import ChannelAxis
from pixclust.io.types import ImageLike
from pixclust.pipeline.fitting import Clustering
from pixclust.pipeline.inputs.scenes import Images, one_or_all, open_scenes
from pixclust.pipeline.inputs.units import unless_lengths
from pixclust.pipeline.labeling import Labeling
from pixclust.pipeline.options import BinarizeOptions, Masks, MethodName, SpaceName, initial_centers
from pixclust.pipeline.preparation import Preparation
from pixclust.pipeline.tidying import Tidying
from pixclust.results.label_image import OwnArray
from pixclust.results.segmentation import Model
from pixclust.runtime.threads import using_threads


@overload
def binarize(
    image: OwnArray, *, document: bool = False, **options: Unpack[BinarizeOptions]
) -> Binarization[OwnArray]: ...
@overload
def binarize(
    image: ImageLike, *, document: bool = False, **options: Unpack[BinarizeOptions]
) -> Binarization: ...
@overload
def binarize(
    image: Sequence[OwnArray], *, document: bool = False, **options: Unpack[BinarizeOptions]
) -> list[Binarization[OwnArray]]: ...
@overload
def binarize(
    image: Sequence[ImageLike], *, document: bool = False, **options: Unpack[BinarizeOptions]
) -> list[Binarization]: ...
def binarize(
    image: Images,
    *,
    method: Method | MethodName | None = None,
    document: bool = False,
    flatten: bool | float = False,
    space: SpaceName = "auto",
    mask: Masks = None,
    ignore: IgnoreLike | None = None,
    channel_axis: ChannelAxis = "auto",
    smooth: float = 0,
    min_region: int = 0,
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Binarization[object] | Sequence[Binarization[object]]:
    """Sort the pixels of an image into dark (0) and light (1).

    Args:
        image: as for `segment`. A list shares one threshold, but each page of a document has its own.
        method: "kmeans", which is Otsu's threshold, "gmm" or "fcm"; or one of those with its options.
        document: find the writing on a page, whatever its ink, paper and light. Ink is class 0.
        space: by default a color picture is judged by its gray. Any other space sorts its colors.
        exact: keep the method's threshold even if it only splits off hot pixels or halves the noise.

    The other options are those of `segment`.

    Returns:
        A `Binarization`, which is a `Segmentation` with a `threshold`; or a list of them for a list.
    """
    fitter, left_out, seed = as_method(method), as_ignore(ignore), checked_seed(seed)
    document, exact = flag("document", document), flag("exact", exact)
    _check_together(fitter, document, space, flatten)
    tidying = Tidying(smooth, min_region)
    with using_threads(threads):
        name, scenes = open_scenes(image, space, mask, left_out, channel_axis)
        tidying.check_memory(scenes)
        if document:
            from pixclust.binarizing.documents import binarized_document

            return one_or_all([binarized_document(each, fitter, left_out, tidying) for each in scenes], image)
        given = scenes[0].image
        if space == "auto":
            name = unless_lengths(name, fitter) if name == "auto" else "raw"
        by_gray = space == "auto" and given.picture and len(given.band_numbers or ()) != 1
        preparation, prepared = Preparation(by_gray).learn(scenes, flatten)
        # Whoever sets a method's options, or asks for the exact fit, gets the split that it finds.
        checked = not exact and fitter == type(fitter)()
        if given.n_bands == 1 and given.dtype.itemsize > 2 and fitter == KMeans():
            fitter = FineOtsu()
        fit = partial(fit_two_classes, method=fitter, exact=exact, seed=seed)
        found = fit(prepared, name)
        if checked and not _is_one_band(found.summary.space):
            found = _past_hot_pixels(found, prepared, partial(fit, space=found.summary.space.name))
        model = Model.of(found, prepared[0].image, left_out, preparation)
        model, run, labelings = _as_threshold(
            replace(model, band_numbers=given.band_numbers), found, list(prepared), checked
        )
        threshold = threshold_of(model)
        results = [
            replace(Binarization.of(model, scene, own, labeling, tidying, run), threshold=threshold)
            for scene, own, labeling in zip(scenes, prepared, labelings, strict=True)
        ]
    return one_or_all(results, image)


def _check_together(method: Method, document: bool, space: str, flatten: bool | float) -> None:
    if not method.takes_k:
        raise OptionError(
            f"The method {method.fit_type.kind} cannot apply: binarize needs exactly two classes."
        )
    if (init := initial_centers(method)) is not None and (len(init) != 2 or document):
        reason = "a document's levels are relative to its paper" if document else "binarize needs two centers"
        raise OptionError(f"This init cannot apply: {reason}.")
    if document and flatten:
        raise OptionError(
            "flatten cannot apply: a document's threshold already follows the light on its paper."
        )
    if document and space != "auto":
        raise OptionError(f"space={space!r} cannot apply: a document is judged by its own contrasts.")


def _is_one_band(space: Space) -> bool:
    """Whether the working values are those of one band, unchanged."""
    return space.name == "raw" and space.n_bands == 1 and not space.band_map


def _past_hot_pixels(
    found: Clustering, scenes: Sequence[Scene], fit: Callable[[Sequence[Scene]], Clustering]
) -> Clustering:
    if not (real := without_hot_pixels(found, scenes, fit)):
        return found
    warnings.warn(
        f"The usual split of {scenes[0].image.name} parts off only a few hot pixels, so it was made without "
        "them. Pass exact=True (--exact) to keep the usual one.",
        PixclustWarning,
        stacklevel=3,
    )
    return real


def _as_threshold(
    model: Model, found: Clustering, scenes: list[Scene], checked: bool
) -> tuple[Model, Run, Sequence[Labeling]]:
    """The model, run and labels, corrected if the picture is blank or the classes have two boundaries.

    If `checked`, a split that is no real division of the image is replaced too.
    """
    sample, run, blank = found.summary.sample, found.run, is_blank(model, scenes)
    mended = one_sided(model, sample) if blank else with_one_crossing(model, sample)
    if checked and _is_one_band(model.space) and not blank and (real := real_division(found, scenes)):
        first, mended = threshold_of(mended), divided_at(model, real.threshold, real.means, real.error)
        warnings.warn(
            f"The usual threshold of {scenes[0].image.name}, {first:g}, {real.fault}, so "
            f"{threshold_of(mended):g} was used. Pass exact=True (--exact) to keep the usual one.",
            PixclustWarning,
            stacklevel=3,
        )
    elif checked and not blank and is_dark_frame(model, sample, scenes, found.counts[1] / found.counts.sum()):
        blank, mended = True, one_sided(model, sample, dark_frame=True)
    if mended is model:
        return model, run, found.labelings
    last = Step(mended.fit, run.history[-1].objective)
    run = run._replace(history=(last,) if blank else (*run.history, last))
    labelings = mended.labeler.label_scenes(scenes)
    return replace(mended, sizes=replace(found, labelings=labelings).counts), run, labelings
