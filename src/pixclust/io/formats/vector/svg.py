"""SVG, with a layer for each class."""

from typing import BinaryIO

import numpy as np

from pixclust.io.formats.vector.features import Features, xml_text

#: Without `crispEdges`, antialiasing would let the background show as a hairline between neighbors.
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape"
 width="{}" height="{}" viewBox="0 0 {} {}" preserveAspectRatio="none" shape-rendering="crispEdges">
"""


def write_svg(stream: BinaryIO, features: Features) -> None:
    """Holes run against their exterior, so either fill rule leaves them open."""
    like, columns = features.like, features.columns
    size = like.shape[::-1]
    inches = like.dpi and [f"{length / dpi:.6g}in" for length, dpi in zip(size, like.dpi, strict=True)]
    stream.write(_HEAD.format(*(inches or size), *size).encode())
    if features.legend:
        order = np.argsort(columns["class"], kind="stable")
        classes = columns["class"][order]
        for number, title, color in features.legend:
            stream.write(_layer(f"class-{number}", title, f' fill="{color}"'))
            for feature in order[slice(*np.searchsorted(classes, [number, number + 1]))].tolist():
                stream.write(f'<path d="{_path(features.shape(feature))}"/>\n'.encode())
            stream.write(b"</g>\n")
    else:
        stream.write(_layer("regions", "regions"))
        for number, color, shape in zip(columns["region"], columns["color"], features.shapes(), strict=True):
            stream.write(f'<path id="region-{number}" fill="{color}" d="{_path(shape)}"/>\n'.encode())
        stream.write(b"</g>\n")
    stream.write(b"</svg>\n")


def _layer(id: str, title: str, style: str = "") -> bytes:
    """To Inkscape a layer, and to other programs a group."""
    return f'<g id="{id}" inkscape:groupmode="layer" inkscape:label="{xml_text(title)}"{style}>\n'.encode()


def _path(shape: list[list[np.ndarray]]) -> str:
    rings = (ring[:-1] for polygon in shape for ring in polygon)
    return "".join(f"M{' '.join(map(str, ring.ravel().tolist()))}z" for ring in rings)
