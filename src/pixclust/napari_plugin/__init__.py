"""The napari plugin. napari finds it through `napari.yaml`, and nothing else in pixclust imports it."""
