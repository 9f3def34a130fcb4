"""The work of one run: the chosen layers and settings go to the library, and its result comes back."""

from typing import NamedTuple, cast

import numpy as np
from napari.layers import Labels

from pixclust.controls.recipe import Recipe
from pixclust.controls.reports import headline, remark
from pixclust.errors import OptionError
from pixclust.io.reading import read
from pixclust.napari_plugin.inputs import Inputs
from pixclust.napari_plugin.outputs import Output, legend
from pixclust.results.regions import Regions
from pixclust.results.segmentation import Segmentation


class Outcome(NamedTuple):
    """What to show, and a line or two about it."""

    output: Output
    summary: str


def run(recipe: Recipe, inputs: Inputs) -> Outcome:
    image = read(inputs.image())
    result = recipe.start.fit(image, **inputs.marks(image))
    if isinstance(result, Segmentation) and recipe.get("objects"):
        result = _by_class_number(recipe, legend(result, inputs)[0].tolist()).finished(result)
    output = Output.of(cast("Segmentation | Regions", result), inputs)
    # napari imports and compiles for seconds to make its first labels layer. Do that off the main thread.
    Labels(np.zeros((2, 2), output.levels[0].dtype), colormap=output.colormap)
    return Outcome(output, f"{headline(result)}\n{remark(result)}".strip())


def _by_class_number(recipe: Recipe, labels: list[int]) -> Recipe:
    """The form names the class of the objects by its label in the layer, and the library by its number."""
    label = cast(int, recipe.get("object_class"))
    if label not in labels:
        raise OptionError(f"No class has the label {label}. Choose one of {', '.join(map(str, labels))}.")
    return recipe.changed(object_class=labels.index(label))
