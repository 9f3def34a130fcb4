"""What a model learned about light and features, as JSON. Fields are checked against their annotations."""

import math
import types
import typing
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pixclust.color.band_map import BandMap
from pixclust.color.spaces import SPACES
from pixclust.image.image import Calibration
from pixclust.pipeline.model import Json, require
from pixclust.pipeline.preparation import Preparation, Units

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from pixclust.lighting.flattening import Flattening
    from pixclust.pipeline.featuring import FeatureSet

D = TypeVar("D", bound="DataclassInstance")

#: Larger values in these fields of a flattening would overflow. The first two hold logarithms.
_LIMITS = {"origin": 750, "contrast": 750, "whitening": 1e30, "coloring": 1e30}


def preparation_fields(preparation: Preparation) -> Json:
    """The fields of a model's file, for the steps that it has."""
    document: Json = {}
    if units := preparation.units:
        document["units"] = units.band_map._asdict() | {
            "dtype": units.dtype.name,
            "calibration": units.calibration,
        }
    if preparation.flattening:
        document["flattening"] = _encoded(preparation.flattening)
    if features := preparation.features:
        parts = zip(features.extractors, features.sizes, features.weights, strict=True)
        kinds = [
            {"kind": each.kind, "size": size, "weight": weight, "learned": _encoded(each)}
            for each, size, weight in parts
        ]
        document["features"] = {"space": features.space, "kinds": kinds}
    return document


def read_preparation(plain: Preparation, document: Json, n_bands: int, n_dims: int) -> Preparation:
    """`plain` with the steps in the file of a model that reads `n_bands` and clusters `n_dims` values."""
    found = plain
    if "flattening" in document:
        from pixclust.lighting.flattening import Flattening

        flattening = _decoded(Flattening, document["flattening"])
        _check_flattening(flattening, n_bands)
        found = replace(found, flattening=flattening)
    if "features" in document:
        found = replace(found, features=_features(document["features"], n_bands, n_dims))
    if "units" in document:
        stored = document["units"]
        order, origin, gain = (_value(tuple[float, ...], stored[key], key) for key in BandMap._fields)
        dtype, tags = np.dtype(str(stored["dtype"])), stored["calibration"]
        tags = _value(tuple[tuple[float, ...], ...] | None, tags, "calibration")
        lengths = {len(origin), len(gain), len(tags or gain)}
        is_sound = sorted(order) == [*range(n_bands)] and lengths == {n_bands} and all(gain)
        require(is_sound and dtype.kind in "biuf" and found.is_learned, "units")
        band_map = BandMap(tuple(map(int, order)), origin, gain)
        found = replace(
            found, units=Units(band_map, dtype, tags and tuple(Calibration(*tag) for tag in tags))
        )
    return found


def _check_flattening(light: "Flattening", n_bands: int) -> None:
    k = light.shares.size
    by_band, square, by_class = (n_bands,), (n_bands, n_bands), (k, n_bands)
    shapes = {
        "whitening": square,
        "coloring": square,
        "means": by_class,
        "variances": by_class,
        "shares": (k,),
    }
    for name, value in vars(light).items():
        if isinstance(value, np.ndarray):
            require(value.shape == shapes.get(name, by_band) and value.dtype == float, name)
            require(bool((abs(value) < _LIMITS.get(name, math.inf)).all()), name)
    is_positive = k > 0 and min(light.dimming, light.variances.min()) > 0 and light.shares.min() >= 0
    require(is_positive and (light.length is None or light.length > 1), "flattening")


def _features(stored: Json, n_bands: int, n_dims: int) -> "FeatureSet":
    from pixclust.features.given import Given
    from pixclust.features.registry import feature_type
    from pixclust.pipeline.featuring import FeatureSet

    kinds = stored["kinds"]
    classes = [Given if each["kind"] == "given" else feature_type(each["kind"]) for each in kinds]
    extractors = tuple(
        _decoded(kind.extractor_type, each["learned"]) for kind, each in zip(classes, kinds, strict=True)
    )
    for extractor in extractors:
        extractor.check()
        require(extractor.reads(n_bands), "features")
    sizes = _value(tuple[int, ...], [each["size"] for each in kinds], "size")
    weights = _value(tuple[float, ...], [each["weight"] for each in kinds], "weight")
    require(sum(sizes) == n_dims and min(*sizes, *weights) > 0, "features")
    require(stored["space"] in (*SPACES[1:], "direction"), "features")
    return FeatureSet(stored["space"], extractors, sizes, weights)


def _encoded(learned: "DataclassInstance") -> Json:
    values = {item.name: getattr(learned, item.name) for item in fields(learned)}
    return {
        name: {"dtype": value.dtype.name, "shape": value.shape, "values": value.reshape(-1)}
        if isinstance(value, np.ndarray)
        else value
        for name, value in values.items()
    }


def _decoded(kind: type[D], stored: Json) -> D:
    hints = typing.get_type_hints(kind)
    return kind(
        **{item.name: _value(hints[item.name], stored[item.name], item.name) for item in fields(kind)}
    )


def _value(hint: object, stored: Any, key: str) -> Any:
    """`stored` as the type `hint`: an array, a number, a flag, a string, a tuple of one type, or X | None."""
    if isinstance(hint, types.UnionType):
        return None if stored is None else _value(typing.get_args(hint)[0], stored, key)
    if typing.get_origin(hint) is tuple:
        require(isinstance(stored, list), key)
        return tuple(_value(typing.get_args(hint)[0], each, key) for each in stored)
    if hint is np.ndarray:
        dtype = np.dtype(str(stored["dtype"]))
        require(dtype.kind in "biuf", key)
        with np.errstate(over="ignore"):
            array = np.array(stored["values"], dtype).reshape(stored["shape"])
        require(bool(np.isfinite(array).all()), key)
        return array
    if hint is float:
        require(type(stored) in (int, float) and math.isfinite(stored), key)
        return float(stored)
    require(type(stored) is hint, key)
    return stored
