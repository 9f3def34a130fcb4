"""From what users pass as `features` to a list of kinds."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TypeAlias, cast

from pixclust.errors import OptionError
from pixclust.features.feature import Feature
from pixclust.features.given import Given
from pixclust.features.registry import feature_type
from pixclust.image.image import Image
from pixclust.io.types import ImageLike

#: A kind or its name, or the user's own array or file.
FeatureLike: TypeAlias = Feature | str | ImageLike

#: One of those, or a list of them. An inner list has an array or file for each image.
FeaturesLike: TypeAlias = FeatureLike | Sequence[FeatureLike | Sequence[ImageLike]] | None


def as_features(features: FeaturesLike, n_images: int) -> list[Feature]:
    """The kinds that `features` lists. For several images, a list of nothing but arrays is one for each."""
    items = list(features) if isinstance(features, list | tuple) else [features]
    if not items:
        raise OptionError('The list of features is empty. Use "values" for the pixels\' own values.')
    if n_images > 1 and isinstance(features, list | tuple) and all(map(_is_own, items)):
        items = [items]
    return [_as_feature(item, n_images) for item in items]


def is_name(text: str) -> bool:
    """Whether `text` is meant as the name of a kind. The path of a file has a suffix or a folder."""
    return text.isidentifier()


def _is_own(item: object) -> bool:
    if isinstance(item, str):
        return not is_name(item)
    return isinstance(item, os.PathLike | bytes | Image) or any(
        hasattr(item, name) for name in ("__array__", "getbands", "read")
    )


def _as_feature(item: object, n_images: int) -> Feature:
    if isinstance(item, Feature):
        return item
    if isinstance(item, list | tuple):
        if len(item) != n_images or not all(map(_is_own, item)):
            raise OptionError(
                f"A list of your own features needs an array or file for each image: {n_images}, not "
                f"{sum(map(_is_own, item))}."
            )
        return Given(tuple(item))
    if _is_own(item):
        return Given((cast("ImageLike", item),) * n_images)
    kind = feature_type(item)
    if needed := [each.name for each in dataclasses.fields(kind) if each.default is dataclasses.MISSING]:
        raise OptionError(f"{item!r} needs settings: pass {kind.__name__}({', '.join(needed)}).")
    return kind()
