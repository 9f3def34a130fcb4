"""The options that the jobs share: their types, and how the number of classes relates to a method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np

from pixclust.checks import whole_number
from pixclust.cluster.method import Method
from pixclust.errors import OptionError
from pixclust.image.ignore import IgnoreLike
from pixclust.io.arrays import ChannelAxis
from pixclust.io.types import MaskLike
from pixclust.limits import MAX_CLASSES

if TYPE_CHECKING:
    from pixclust.features.options import FeaturesLike
    from pixclust.marks.marks import MarksLike

MethodName = Literal["kmeans", "gmm", "fcm", "meanshift"]
RuleName = Literal["auto", "xmeans", "gmeans", "roughset"]
SpaceName = Literal["auto", "raw", "lab", "oklab", "ycbcr", "standard", "chroma"]

#: One mask for every image, or a list with one (or None) for each.
Masks = MaskLike | Sequence[MaskLike | None] | None


class LabelOptions(TypedDict, total=False):
    """The keywords of everything that labels. Overloads use these classes, so as not to repeat them."""

    mask: Masks
    ignore: IgnoreLike | None
    channel_axis: ChannelAxis
    smooth: float
    min_region: int
    threads: int | None


class ApplyOptions(LabelOptions, total=False):
    """The keywords of `Model.apply`."""

    features: "FeaturesLike"


class FitOptions(LabelOptions, total=False):
    """The keywords that `segment`, `binarize` and `regions` share."""

    method: Method | MethodName | None
    space: SpaceName
    exact: bool
    seed: int


class BinarizeOptions(FitOptions, total=False):
    flatten: bool | float


class SegmentOptions(BinarizeOptions, total=False):
    examples: "MarksLike | Sequence[MarksLike | None] | None"
    features: "FeaturesLike"


def initial_centers(method: Method | None) -> np.ndarray | None:
    """The (K, bands) centers that a method was given as its `init`, if any."""
    init = getattr(method, "init", None)
    return np.array(init) if isinstance(init, tuple) else None


def with_initial_centers(method: Method, centers: np.ndarray) -> Method:
    """A copy of a method that has an `init`, which starts from `centers`."""
    return replace(method, init=centers)  # type: ignore[call-arg]


def class_count(k: object, method: Method, name: str = "k") -> int | None:
    """Check the option `name`, which holds a number of classes, against the method."""
    automatic = isinstance(k, str) and k == "auto"
    if not method.takes_k:
        if not automatic:
            raise OptionError(
                f"{name}={k!r} cannot apply: the method {method.fit_type.kind} finds its own number "
                "of classes."
            )
        return None
    if (init := initial_centers(method)) is not None:
        if not automatic and k != len(init):
            raise OptionError(f"{name}={k!r} contradicts init, which has {len(init)} centers.")
        k = len(init)
    return whole_number(name, k, 1, MAX_CLASSES)


def are_values(features: object) -> bool:
    """Whether the option `features` asks for nothing but the pixels' own values."""
    listed = features if isinstance(features, list | tuple) else [features]
    return len(listed) == 1 and (listed[0] is None or (isinstance(listed[0], str) and listed[0] == "values"))
