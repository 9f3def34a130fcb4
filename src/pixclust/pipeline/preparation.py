"""From a scene as it was opened to the scene that a model is fitted on and labels."""

from dataclasses import dataclass

from pixclust.image.scene import Scene
from pixclust.pipeline.inputs.gray import gray_scene


@dataclass(frozen=True)
class Preparation:
    """What is done to every scene before a model sees it. The model stores this, so `apply` does the same.

    Attributes:
        by_gray: color pictures are converted to gray, as `binarize` does.
    """

    by_gray: bool = False

    def apply(self, scene: Scene) -> Scene:
        """The prepared scene, which has the same shape and leaves out the same pixels."""
        return gray_scene(scene) if self.by_gray else scene
