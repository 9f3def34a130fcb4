"""The frames of a scene, for work that treats each by itself."""

from dataclasses import replace

from pixclust.image.pages import cut_frame
from pixclust.image.rasters import take_plane
from pixclust.image.scene import Scene
from pixclust.image.selection import take_page


def frames_of(scene: Scene) -> list[Scene]:
    """A scene for each frame, or the scene itself if it has none."""
    image, n_axes = scene.image, len(scene.image.shape)
    if not image.frames:
        return [scene]
    return [
        Scene(
            replace(
                image,
                data=take_plane(image.data, index, n_axes),
                frames=False,
                valid=None,
                timing=None,
                pages=None,
            ),
            scene.validity,
            tuple(take_plane(mask, index, n_axes) for mask in scene.masks),
        )
        for index in range(image.shape[0])
    ]


def pages_of(scene: Scene) -> list[Scene]:
    """As `frames_of`, but each page has its own size, without the padding that makes pages equal."""
    image = scene.image
    if not (image.frames and image.pages):
        return frames_of(scene)
    return [
        Scene(
            replace(take_page(image, index + 1), valid=None),
            scene.validity,
            tuple(cut_frame(mask, image, index) for mask in scene.masks),
        )
        for index in range(image.shape[0])
    ]
