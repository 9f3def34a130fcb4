"""The figure type. Only this module imports Matplotlib as it loads."""

import io

from matplotlib.figure import Figure


class Plot(Figure):
    """A figure that pyplot does not keep alive, and that still shows itself."""

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        from matplotlib import pyplot

        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()

    def _repr_png_(self) -> bytes:
        # Jupyter learns to show plain figures only once pyplot has made one.
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()
