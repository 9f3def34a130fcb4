"""The frames of a scene, for work that treats each by itself."""

from dataclasses import replace

from pixclust.image.rasters import take_plane
from pixclust.image.scene import Scene


def frames_of(scene: Scene) -> list[Scene]:
    """A scene for each frame, or the scene itself if it has none."""
    image, n_axes = scene.image, len(scene.image.shape)
    if not image.frames:
        return [scene]
    return [
        Scene(
            replace(image, data=take_plane(image.data, index, n_axes), frames=False, valid=None, timing=None),
            scene.validity,
            tuple(take_plane(mask, index, n_axes) for mask in scene.masks),
        )
        for index in range(image.shape[0])
    ]
