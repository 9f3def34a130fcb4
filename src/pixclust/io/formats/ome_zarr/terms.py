"""What the reader and the writer of OME-Zarr share."""

from dataclasses import dataclass

from pixclust.image.places import Stack

#: OME-Zarr's names for lengths, and ours.
LENGTHS = {"picometer": "pm", "angstrom": "Å", "nanometer": "nm", "micrometer": "µm", "millimeter": "mm"}
LENGTHS |= {"centimeter": "cm", "meter": "m", "kilometer": "km", "inch": "inch", "foot": "foot"}

#: The colors of the channels of a color picture.
RGB = ["FF0000", "00FF00", "0000FF"]


@dataclass(frozen=True)
class ZarrStack(Stack):
    """The place of an image from OME-Zarr, so that its labels line up with it.

    Attributes:
        origin: the position of its first pixel along each axis of space, in the image's unit.
    """

    dialect: str = "zarr"
    version: str = "0.5"
    origin: tuple[float, ...] = ()
