"""NIfTI counts its axes as x, y, z. Pictures, TIFF stacks and `spacing` count them as z, y, x."""

from pixclust.image.image import Image
from pixclust.image.places import Coordinates, Scanner


def xyz_axes(image: Image) -> tuple[int, ...]:
    """The axes of space in NIfTI's order, counting from the first that is not frames.

    A bare array does not say which is which, and may well come from nibabel, so it keeps its order.
    """
    axes = tuple(range(len(image.shape) - image.frames))
    if isinstance(image.place, Coordinates):
        dims = [str(dim).lower() for dim in image.place.dims[image.frames :]]
        if set(dims) <= set("xyz"):
            return tuple(sorted(axes, key=dims.__getitem__))
    is_reversed = (image.x_last or image.spacing) and not isinstance(image.place, Scanner)
    return axes[::-1] if is_reversed else axes
