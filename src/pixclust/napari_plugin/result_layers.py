"""Puts outputs into the viewer, without piling up layers and without losing the user's work."""

from collections.abc import Collection

from napari import Viewer
from napari.layers import Labels, Layer
from napari.utils.events import Event

from pixclust.napari_plugin.grid import Grid
from pixclust.napari_plugin.outputs import Output


class ResultLayers:
    """A new result replaces the last of its name, unless the user has since renamed or edited that."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._replaceable: dict[str, Labels] = {}
        viewer.layers.events.connect(self._on_layers)

    def show(self, output: Output, in_use: Collection[Layer]) -> Labels:
        """The layer that now shows the output. Those `in_use` as inputs are never replaced."""
        name, is_pyramid = f"{output.source} {output.noun}", len(output.levels) > 1
        layer = self._replaceable.pop(name, None)
        if layer in in_use:
            layer = None
        if layer and layer.multiscale == is_pyramid and Grid.of(layer).equals(output.grid):
            layer.data, layer.colormap, layer.features = output.data, output.colormap, output.features
        else:
            if layer:
                self._viewer.layers.remove(layer)
            layer = Labels(
                output.data,
                name=name,
                multiscale=is_pyramid,
                colormap=output.colormap,
                features=output.features,
                **output.grid.placement(),
            )
            self._add(layer)
        self._replaceable[name] = layer
        return layer

    def _add(self, layer: Labels) -> None:
        """On top; or beneath a layer that is being painted, which keeps the brush."""
        layers = self._viewer.layers
        active = layers.selection.active
        if isinstance(active, Labels) and active.mode != "pan_zoom":
            layers.insert(layers.index(active), layer)
            layers.selection.active = active
        else:
            layers.append(layer)

    def _on_layers(self, event: Event) -> None:
        if event.type in ("removed", "name", "paint", "data"):
            touched = layer_of(event)
            self._replaceable = {name: own for name, own in self._replaceable.items() if own != touched}


def layer_of(event: Event) -> Layer:
    """The layer that an event of the layer list is about."""
    return event.value if event.type == "removed" else event.sources[0]
