"""Cluster the pixels of an image: segment it, binarize it, reduce its colors, or find pictures like it."""

import importlib
from typing import TYPE_CHECKING, Any

from pixclust.runtime import process as _process  # noqa: F401  (prepares for forks and for shutdown)

__version__ = "0.3.0"

if TYPE_CHECKING:
    from pixclust import plot as plot
    from pixclust.binarizing.binarize import binarize as binarize
    from pixclust.binarizing.result import Binarization as Binarization
    from pixclust.choose.auto import Auto as Auto
    from pixclust.choose.gmeans import GMeans as GMeans
    from pixclust.choose.roughset import RoughSet as RoughSet
    from pixclust.choose.xmeans import XMeans as XMeans
    from pixclust.cluster.fcm import FCM as FCM
    from pixclust.cluster.gmm import GMM as GMM
    from pixclust.cluster.kmeans import KMeans as KMeans
    from pixclust.cluster.meanshift import MeanShift as MeanShift
    from pixclust.errors import PixclustError as PixclustError
    from pixclust.errors import PixclustWarning as PixclustWarning
    from pixclust.explorer import explore as explore
    from pixclust.features.context import Context as Context
    from pixclust.features.nd import NormalizedDifference as NormalizedDifference
    from pixclust.features.texture import Texture as Texture
    from pixclust.image.ignore import Ignore as Ignore
    from pixclust.image.image import Image as Image
    from pixclust.io.reading import read as read
    from pixclust.marks.marks import Shapes as Shapes
    from pixclust.palettes.dominant import palette as palette
    from pixclust.palettes.palette import Palette as Palette
    from pixclust.palettes.palette import Theme as Theme
    from pixclust.palettes.reading import load_palette as load_palette
    from pixclust.partitioning.regions import regions as regions
    from pixclust.quantizing.quantize import quantize as quantize
    from pixclust.quantizing.result import Quantized as Quantized
    from pixclust.results.accuracy.score import Score as Score
    from pixclust.results.regions import Regions as Regions
    from pixclust.results.segmentation import Model as Model
    from pixclust.results.segmentation import Segmentation as Segmentation
    from pixclust.results.segmentation import load_model as load_model
    from pixclust.results.tables import save_table as save_table
    from pixclust.search.index import ColorIndex as ColorIndex
    from pixclust.segmenting.segment import segment as segment

#: Each name is imported when it is first used, so that the command starts at once.
_EXPORTS = {
    "errors": ["PixclustError", "PixclustWarning"],
    "image.image": ["Image"],
    "image.ignore": ["Ignore"],
    "io.reading": ["read"],
    "choose.auto": ["Auto"],
    "choose.gmeans": ["GMeans"],
    "choose.roughset": ["RoughSet"],
    "choose.xmeans": ["XMeans"],
    "cluster.fcm": ["FCM"],
    "cluster.meanshift": ["MeanShift"],
    "cluster.gmm": ["GMM"],
    "cluster.kmeans": ["KMeans"],
    "features.context": ["Context"],
    "features.nd": ["NormalizedDifference"],
    "features.texture": ["Texture"],
    "segmenting.segment": ["segment"],
    "binarizing.binarize": ["binarize"],
    "binarizing.result": ["Binarization"],
    "partitioning.regions": ["regions"],
    "results.regions": ["Regions"],
    "results.tables": ["save_table"],
    "results.segmentation": ["Model", "Segmentation", "load_model"],
    "quantizing.quantize": ["quantize"],
    "quantizing.result": ["Quantized"],
    "palettes.palette": ["Palette", "Theme"],
    "palettes.reading": ["load_palette"],
    "palettes.dominant": ["palette"],
    "marks.marks": ["Shapes"],
    "results.accuracy.score": ["Score"],
    "search.index": ["ColorIndex"],
    "explorer": ["explore"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name in ("plot", "estimators"):
        return importlib.import_module(f"pixclust.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'pixclust' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"pixclust.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
