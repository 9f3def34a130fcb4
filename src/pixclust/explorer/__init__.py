"""The interactive explorer: one front end (`static/`) and one `Session`, behind a server or a widget."""

from typing import TYPE_CHECKING, Any

from pixclust.errors import require

if TYPE_CHECKING:
    from pixclust.explorer.widget import Explorer
    from pixclust.io.types import ImageLike


def explore(image: "ImageLike | None" = None, **settings: Any) -> "Explorer":
    """A notebook widget in which to try methods and settings on an image.

    Args:
        image: a path, an array, a Pillow image or what `read` returns. Without one, drop a file on it.
        settings: where the controls start, such as `k=4, method="gmm"` or `view="quantize", colors=16`;
            and `channel_axis`, as for `segment`.

    Returns:
        The widget. Its `.result` is what it shows, at full size, and its `.code` gives that result again.
    """
    require("anywidget", "explore", "pixclust.explore")
    from pixclust.explorer.widget import Explorer

    return Explorer(image, **settings)
