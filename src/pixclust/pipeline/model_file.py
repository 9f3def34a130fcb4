"""Models as JSON. docs/models.md describes the format."""

import json
import math
import os
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.cluster.registry import fit_type
from pixclust.color.band_map import BandMap
from pixclust.color.spaces import COLOR_SPACES, Space
from pixclust.errors import DataError, FileError, MissingFileError
from pixclust.image.ignore import Ignore
from pixclust.image.image import Calibration
from pixclust.image.matching import is_tagged
from pixclust.io.files.atomic import Target, replacing
from pixclust.limits import MAX_CLASSES, MAX_MODEL_BYTES
from pixclust.pipeline.model import VERSION, BaseModel, Json, require
from pixclust.pipeline.preparation import Preparation

M = TypeVar("M", bound=BaseModel)

FORMAT = "pixclust-model"

#: Pixels of up to 32 bits stay far below this, so a larger center means that the file is damaged.
_LARGEST_NARROW = 1e50


def write_model(model: BaseModel, target: Target) -> None:
    """Write `model`, one field a line. Floats are written in full, so labels do not change."""
    ignore = model.ignore or Ignore()
    document: Json = {
        "format": FORMAT,
        "version": model.version,
        "method": model.method,
        "pixels": {"dtype": model.dtype.name, "picture": model.picture, "bands": model.band_numbers},
        "space": {"name": model.space.name, "offset": model.space.offset, "scale": model.space.scale},
        "by_gray": model.preparation.by_gray,
        "ignore": None if ignore.value is None else {"value": ignore.value, "tolerance": ignore.tolerance},
        "classes": model.classes,
        "names": model.names,
        "values": model.values,
        "sizes": model.sizes,
        "error": model.error,
        "fit": {item.name: getattr(model.fit, item.name) for item in fields(model.fit)},
    }
    if model.version > 1:
        band_map = model.space.band_map
        document["pixels"] |= {"names": model.band_names, "calibration": model.calibration}
        document["space"] |= {"band_map": band_map and band_map._asdict()}
        document["collar"] = ignore.collar
    if model.preparation.is_learned:
        from pixclust.pipeline.preparation_file import preparation_fields

        document |= preparation_fields(model.preparation)
    lines = (
        f'  "{key}": {json.dumps(value, default=lambda array: array.tolist())}'
        for key, value in document.items()
    )
    with replacing(target) as stream:
        stream.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_model(path: str | os.PathLike[str], model_type: type[M]) -> M:
    """Read and check what `write_model` wrote."""
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as stream:
            text = stream.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"Cannot read the model {name}: {error.strerror}.") from error
    if len(text) > MAX_MODEL_BYTES:
        raise DataError(f"{name} is not a pixclust model: it is larger than {MAX_MODEL_BYTES >> 20} MB.")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{name} is damaged, or is not a pixclust model: it is not JSON ({error})."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{name} is not a pixclust model.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise DataError(
            f"{name} is from a newer pixclust: its version is {version}, "
            f"and this one reads up to {VERSION}. Upgrade pixclust."
        )
    try:
        require(version == VERSION or (version == 1 and "features" not in document), "version")
        model = _model(document, model_type)
        return replace(model, version=1) if version == 1 else _with_version_2(model, document)
    except KeyError as error:
        raise DataError(f"The model {name} is damaged: it has no {error}.") from error
    except (ValueError, TypeError, OverflowError, IndexError) as error:
        raise DataError(f"The model {name} is damaged: {str(error).rstrip('.')}.") from error


def _model(document: Json, model_type: type[M]) -> M:
    space = _space(document["space"])
    values = _array(document, "values", (None, None if "features" in document else space.n_bands))
    k, n_bands = values.shape
    require(1 <= k <= MAX_CLASSES, "values")
    sizes, error = _array(document, "sizes", (k,)), float(_array(document, "error", ()))
    require(bool(sizes.min() >= 0), "sizes")
    require(error >= 0, "error")
    pixels = document["pixels"]
    dtype, picture, bands = np.dtype(str(pixels["dtype"])), pixels["picture"], pixels["bands"]
    require(
        dtype.kind in "biuf" and isinstance(picture, bool) and (n_bands in (1, 3) or not picture),
        "pixels",
    )
    by_gray = document.get("by_gray", False)
    require(by_gray is False or (by_gray is True and n_bands == 1), "by_gray")
    n_read = 3 if by_gray else n_bands
    require(bands is None or (len(bands) == n_read and all(type(n) is int and n > 0 for n in bands)), "bands")
    classes, names = document["classes"], document["names"]
    if classes is not None or names is not None:
        require(isinstance(names, list) and all(isinstance(name, str) for name in names), "names")
        require(
            len(classes) == k and {*map(type, classes)} == {int} and {*classes} == {*range(len(names))},
            "classes",
        )
    ignore = None if document["ignore"] is None else Ignore(**document["ignore"])
    fit = _fit(fit_type(document["method"]), document["fit"], {"K": k, "D": space.n_dims})
    bands, classes, names = (None if part is None else tuple(part) for part in (bands, classes, names))
    return model_type(
        space, fit, values, sizes, error, dtype, picture, bands, ignore, classes, names, Preparation(by_gray)
    )


def _with_version_2(model: M, document: Json) -> M:
    """The model with the fields that version 2 added."""
    pixels, n_bands = document["pixels"], model.n_bands
    names, calibration, band_map = pixels["names"], pixels["calibration"], document["space"]["band_map"]
    if names is not None:
        require(isinstance(names, list) and [*map(type, names)] == [str] * n_bands, "names")
        names = tuple(names)
    if calibration is not None:
        calibration = tuple(Calibration(*tag) for tag in _array(pixels, "calibration", (n_bands, 2)).tolist())
        require(is_tagged(calibration), "calibration")
    if band_map is not None:
        order, origin, gain = (_array(band_map, key, (model.space.n_bands,)) for key in BandMap._fields)
        require(sorted(order) == [*range(len(order))] and bool(gain.all()), "band_map")
        band_map = BandMap.of(order.astype(int), origin, gain)
    require(isinstance(document["collar"], bool), "collar")
    ignore = model.ignore if document["collar"] else replace(model.ignore or Ignore(), collar=False)
    space = replace(model.space, band_map=band_map)
    if model.dtype.itemsize <= 4:
        _check_narrow(space, model.values)
    preparation = model.preparation
    if document.keys() & {"features", "flattening", "units"}:
        from pixclust.pipeline.preparation_file import read_preparation

        preparation = read_preparation(preparation, document, n_bands, space.n_bands)
    return replace(
        model, space=space, ignore=ignore, preparation=preparation, band_names=names, calibration=calibration
    )


def _check_narrow(space: Space, values: np.ndarray) -> None:
    """Pixels of up to 32 bits are converted in float32, which the space must not overflow."""
    with np.errstate(all="ignore"):
        offset, scale, *_ = space.conversion(np.dtype(np.float32))
    require(bool(np.isfinite([offset, scale]).all() and scale.all()), "space")
    require(bool(abs(values).max() < _LARGEST_NARROW), "values")


def _space(stored: Json) -> Space:
    name, offset = stored["name"], _array(stored, "offset", (None,))
    scale = _array(stored, "scale", offset.shape)
    n_bands = {"chroma": (3,)}.get(name, (1, 3)) if name in COLOR_SPACES else range(1, len(offset) + 1)
    require(name in (*COLOR_SPACES, "raw", "standard", "direction") and len(offset) in n_bands, "space")
    require(bool((scale > 1e-150).all() and (scale < 1e150).all()), "scale")
    return Space(name, tuple(offset.tolist()), tuple(scale.tolist()))


def _fit(kind: type[Fit], stored: Json, sizes: dict[str, int]) -> Fit:
    arguments = {}
    for item in fields(kind):
        shape, value = item.metadata.get("shape"), stored[item.name]
        if shape:
            value = _array(stored, item.name, tuple(sizes.get(axis) for axis in shape))
        elif isinstance(value, list):
            value = np.array(value)
            require(value.dtype.kind in "if" and bool(np.isfinite(value).all()), item.name)
        else:
            require(not isinstance(value, float) or math.isfinite(value), item.name)
        arguments[item.name] = value
    fit = kind(**arguments)
    fit.check()
    return fit


def _array(parent: Json, key: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """The finite numbers under `key`. None in `shape` stands for any length."""
    try:
        array = np.array(parent[key], float)
    except (ValueError, TypeError):
        array = np.array(np.nan)
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    require(fits and bool(np.isfinite(array).all()), key)
    return array
