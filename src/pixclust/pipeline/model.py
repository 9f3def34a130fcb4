"""The data of a model, and how it labels pixels. The public `Model` adds `apply` and `save` to it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pixclust.checks import one_of, whole_number
from pixclust.cluster.method import Fit
from pixclust.cluster.nearest import Regrouping, regrouped
from pixclust.color.band_map import BandMap
from pixclust.color.display import distinct_colors, picture_colors
from pixclust.color.spaces import Space, white_level
from pixclust.errors import OptionError
from pixclust.image.blocks import to_groups
from pixclust.image.ignore import Ignore
from pixclust.image.image import Calibration, Image
from pixclust.image.matching import is_tagged
from pixclust.pipeline.fitting import Clustering
from pixclust.pipeline.labeling import Labeler
from pixclust.pipeline.preparation import Preparation, Units
from pixclust.runtime.properties import cached_property

#: The version of the file format in which a new fit is saved.
VERSION = 2

#: An object in a model's file.
Json = dict[str, Any]


def require(condition: bool, key: str) -> None:
    """Refuse the field `key` of a model's file, unless `condition` holds."""
    if not condition:
        raise ValueError(f"its {key!r} field makes no sense")


@dataclass(frozen=True, eq=False, repr=False)
class BaseModel:
    """A fit, with all that is needed to label other images the same way.

    It also has the attributes of its `fit`, such as a mixture's `covariances`.

    Attributes:
        space: the working space; with features, that of the features.
        fit: the clusters, in that space.
        values: (clusters, bands), their centers in the image's units; with features, their means.
        sizes: (clusters,), how many of the fitted pixels each holds.
        error: the mean squared distance of those pixels from their centers.
        dtype, picture, band_numbers: what kind of pixels those were.
        ignore: what was left out, and is left out again by `apply`.
        classes: after `merge`, the class of each cluster. Before it, each cluster is a class.
        names: after `merge`, the name of each class.
        preparation: what is done to an image before it is labeled.
        band_names, calibration: what the fitted file called its bands, and their scales and offsets.
        version: of its file. A model of version 1 takes bands by number, values as stored, and no collar.
    """

    space: Space
    fit: Fit
    values: np.ndarray
    sizes: np.ndarray
    error: float
    dtype: np.dtype
    picture: bool
    band_numbers: tuple[int, ...] | None = None
    ignore: Ignore | None = None
    classes: tuple[int, ...] | None = None
    names: tuple[str, ...] | None = None
    preparation: Preparation = field(default_factory=Preparation)
    band_names: tuple[str, ...] | None = None
    calibration: tuple[Calibration, ...] | None = None
    version: int = VERSION

    @classmethod
    def of(cls, found: Clustering, image: Image, ignore: Ignore | None, preparation: Preparation) -> Self:
        """The model of a clustering. `image` is one of those that it was fitted on."""
        return cls(
            found.summary.space,
            found.run.fit,
            found.values,
            found.counts,
            found.error,
            image.dtype,
            image.picture,
            image.band_numbers,
            ignore,
            preparation=preparation,
            band_names=image.band_names,
            calibration=image.calibration if is_tagged(image.calibration) else None,
        )

    @property
    def method(self) -> str:
        """The name of the method that made the fit."""
        return self.fit.kind

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.names or self.values)

    @property
    def n_bands(self) -> int:
        """The number of bands that it reads."""
        return self.values.shape[1]

    @property
    def space_name(self) -> str:
        """The space in which the image's own values are taken, before any features."""
        features = self.preparation.features
        return features.space if features else self.space.name

    @property
    def basis(self) -> str:
        """What is clustered: the name of the space, or the kinds of features."""
        features = self.preparation.features
        return features.description if features else self.space.name

    @property
    def centers(self) -> np.ndarray:
        """(K, dimensions), in the working space."""
        return self._by_class(self.fit.centers)

    @property
    def image_centers(self) -> np.ndarray:
        """(K, bands), in the image's units."""
        return self._by_class(self.values)

    @property
    def colors(self) -> np.ndarray:
        """(K, 3) uint8: the centers of a picture, and for other data colors that are easy to tell apart."""
        if self.picture:
            return picture_colors(self.image_centers, white_level(self.dtype))
        return distinct_colors(self.k)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "fit":
            raise AttributeError(name)
        return getattr(self.fit, name)

    def __repr__(self) -> str:
        basis = f"{'features' if self.preparation.features else 'space'} {self.basis}"
        return f"<Model: {self.method}, {self.k} classes, {self.n_bands} bands, {basis}>"

    def to_image(self, centers: np.ndarray) -> np.ndarray | None:
        """(n, dimensions) working values in the image's units; None if they do not tell those."""
        values = None if self.preparation.features else self.space.to_image(centers)
        units = self.preparation.units
        return units.band_map.backward(values) if units and values is not None else values

    def restated(self, image: Image, band_map: BandMap) -> Self:
        """The same classes in the bands and units of `image`, which `band_map` turns into this model's."""
        space, preparation = self.space, self.preparation
        if band_map.reorders or band_map.rescales:
            if preparation.is_learned:
                preparation = preparation.after(Units(band_map, self.dtype, self.calibration))
            else:
                space = replace(space, band_map=band_map.then(space.band_map))
        return replace(
            self,
            space=space,
            preparation=preparation,
            values=band_map.backward(self.values),
            dtype=image.dtype,
            band_numbers=image.band_numbers,
            ignore=self.ignore and self.ignore.before(band_map, image.dtype, self.dtype),
            band_names=image.band_names,
            calibration=image.calibration if is_tagged(image.calibration) else None,
        )

    def class_number(self, given: object, what: str = "A class") -> int:
        """The number of a class that is given by its number or its name. Errors call it `what`."""
        if not isinstance(given, str):
            return whole_number(what, given, 0, self.k - 1)
        if not self.names:
            raise OptionError(
                f"The classes have no names such as {given!r}. Give a number from 0 to {self.k - 1}."
            )
        return self.names.index(one_of(what, given, self.names))

    def merge(self, groups: Mapping[str, Iterable[int | str] | int | str]) -> Self:
        """A model whose classes are named groups of this one's, in the order given.

        Classes are given by number or by name. One that no group lists follows them, as a class of its own.
        """
        if not isinstance(groups, Mapping) or not groups:
            raise OptionError(
                'merge needs names with their classes, such as {"plant": [2, 5], "soil": [0, 1]}.'
            )
        names: list[str] = []
        merged: dict[int, int] = {}
        for name, listed in groups.items():
            members = (
                list(listed) if isinstance(listed, Iterable) and not isinstance(listed, str) else [listed]
            )
            if not isinstance(name, str) or not name.strip() or not members:
                raise OptionError(
                    f"Each group to merge needs a name and at least one class, not {name!r}: {members}."
                )
            for given in members:
                member = self.class_number(given, f"A class of {name!r}")
                if merged.setdefault(member, len(names)) != len(names):
                    raise OptionError(f"Class {member} is in both {names[merged[member]]!r} and {name!r}.")
            names.append(name)
        for member in sorted(set(range(self.k)) - set(merged)):
            merged[member] = len(names)
            names.append(self.names[member] if self.names else f"class {member}")
        if len(set(names)) < len(names):
            raise OptionError(f"Two classes would be called {max(names, key=names.count)!r}.")
        return replace(
            self, classes=tuple(merged[old] for old in self.classes or range(self.k)), names=tuple(names)
        )

    @cached_property
    def labeler(self) -> Labeler:
        scaling = self.space.scaling
        classifier = self.fit.classifier(scaling)
        if self.classes:
            centers = np.ascontiguousarray(scaling.local(self.centers).T)
            classifier = regrouped, Regrouping(*classifier, np.array(self.classes, np.int32), centers)
        return Labeler(self.space, classifier, self.k, self.error / scaling.unit**2)

    @property
    def is_soft(self) -> bool:
        """Whether a pixel can belong partly to several classes."""
        return type(self.fit).memberships is not Fit.memberships

    def memberships_of(self, pixels: np.ndarray) -> np.ndarray:
        """The (..., K) float32 memberships of (..., channels) pixels, for a model that is soft."""
        shares = np.empty((math.prod(pixels.shape[:-1]), len(self.values)), np.float32)
        self.fit.memberships(to_groups(pixels, self.space), self.space.scaling, shares)
        if self.classes:
            clusters, shares = shares, np.zeros((len(shares), self.k), np.float32)
            for cluster, number in enumerate(self.classes):
                shares[:, number] += clusters[:, cluster]
        return shares.reshape(*pixels.shape[:-1], self.k)

    def _by_class(self, rows: np.ndarray) -> np.ndarray:
        """The mean of each class's clusters, weighted by their sizes."""
        if not self.classes:
            return rows.copy()
        weights = np.equal.outer(range(self.k), self.classes) * np.maximum(self.sizes, 1e-9)
        return (weights / weights.sum(axis=1, keepdims=True)) @ rows
