"""The explorer as a notebook widget."""

import os
from importlib.resources import files

import anywidget
import traitlets

from pixclust.controls.code import Origin
from pixclust.controls.recipe import Recipe, Result
from pixclust.controls.table import from_keywords
from pixclust.errors import DataError
from pixclust.explorer.messages import Request
from pixclust.explorer.opened import Opened
from pixclust.explorer.session import Session
from pixclust.explorer.source import Source
from pixclust.explorer.views import Shown
from pixclust.io.arrays import ChannelAxis
from pixclust.io.reading import as_image
from pixclust.io.types import ImageLike
from pixclust.limits import MAX_WIDGET_UPLOAD_BYTES

_SOURCES = {
    item.name: item.read_text("utf-8")
    for item in (files(__package__) / "static").iterdir()
    if item.name.endswith((".js", ".css"))
}


class _Code(traitlets.Unicode):
    """Reading the code saves the painted examples that it needs, as copying it from the page does."""

    def get(self, obj: "Explorer", cls: type | None = None) -> str | None:  # type: ignore[override]
        if obj._coded:
            obj._coded.save_examples()
        return super().get(obj, cls)


class Explorer(anywidget.AnyWidget):
    """What `pixclust.explore` returns.

    Attributes:
        code: the Python that gives `result`. Observe it to learn of each change.
    """

    _esm = _SOURCES["widget.js"]
    _sources = traitlets.Dict(_SOURCES).tag(sync=True)
    _coded: Shown | None = None
    code = _Code(read_only=True)

    def __init__(
        self,
        image: ImageLike | None = None,
        view: str = "segment",
        channel_axis: ChannelAxis = "auto",
        **settings: object,
    ) -> None:
        recipe = Recipe.of(view, from_keywords(view, settings))
        opened = None if image is None else _opened(image, view, channel_axis)
        super().__init__()
        self._session = Session(opened, MAX_WIDGET_UPLOAD_BYTES, recipe)
        self._follow()  # Settings that do not suit the image raise here, in the user's cell.
        self.on_msg(self._answer)

    @property
    def result(self) -> Result:
        """The `Segmentation`, `Regions` or `Quantized` that is shown, at full size."""
        if (shown := self._session.shown) is None:
            raise DataError("The explorer has no image yet. Drop a file on it, or pass one to explore.")
        return shown.result

    def __repr__(self) -> str:
        opened = self._session.opened
        return f"<Explorer: {self._session.recipe.view} of {opened.image.name if opened else 'no image'}>"

    def _answer(self, _: object, message: Request, buffers: list[memoryview]) -> None:
        reply = self._session.answer(message["request"], b"".join(buffers))
        flat = [buffer.cast("B") for buffer in reply.buffers]
        self.send({"id": message["id"], "content": reply.content}, flat)
        if "python" in reply.content:
            self._follow()

    def _follow(self) -> None:
        if shown := self._session.shown:
            code, self._coded = shown.script.python(), shown
            self.set_trait("code", code)


def _opened(source: ImageLike, view: str, channel_axis: ChannelAxis) -> Opened:
    """The source as the view's function takes it, with code that reads it so for the other views too."""
    image = as_image(source, channel_axis, fourth_is_alpha=view == "quantize")
    reading: dict[str, object] = {} if channel_axis == "auto" else {"channel_axis": channel_axis}
    if image.alpha and hasattr(source, "dtype"):
        reading["alpha"] = True
    paths = (os.fspath(source),) if isinstance(source, str | os.PathLike) else ()
    return Opened(image, Origin(paths, reading), Source(source))
