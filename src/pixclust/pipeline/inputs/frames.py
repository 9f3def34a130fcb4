"""The frames of a scene, for work that treats each by itself."""

from dataclasses import replace

from pixclust.image.pages import cut_frame
from pixclust.image.scene import Scene
from pixclust.image.selection import take_page


def frames_of(scene: Scene) -> list[Scene]:
    """A scene for each frame, or the scene itself if it has none. Pages lose their padding."""
    image = scene.image
    if not image.frames:
        return [scene]
    unmasked = replace(image, valid=None)
    return [
        Scene(
            take_page(unmasked, index + 1),
            scene.validity,
            tuple(cut_frame(mask, image, index) for mask in scene.masks),
        )
        for index in range(image.shape[0])
    ]
