"""How results show themselves in a notebook."""

import base64
import html
import io
from collections.abc import Sequence

import numpy as np

#: The longest side of the picture, in pixels, and the most rows beside it.
PREVIEW_SIDE = 480
_MOST_ROWS = 16


def html_card(picture: np.ndarray | None, title: str, rows: Sequence[Sequence[object]] = ()) -> str:
    """A title, a uint8 picture and a table. Each row starts with a hex code, which is shown as a swatch."""
    parts = []
    if picture is not None:
        from PIL import Image

        encoded = io.BytesIO()
        Image.fromarray(picture).save(encoded, "PNG", compress_level=3)
        source = base64.b64encode(encoded.getvalue()).decode()
        parts.append(
            f'<img alt="{html.escape(title)}" style="max-width:100%" src="data:image/png;base64,{source}">'
        )
    lines = [
        f'<tr><td style="background:{html.escape(str(color))};width:2em"></td>'
        + "".join(f"<td>{html.escape(str(cell))}</td>" for cell in cells)
        + "</tr>"
        for color, *cells in rows[:_MOST_ROWS]
    ]
    if len(rows) > _MOST_ROWS:
        lines.append(f'<tr><td colspan="9">and {len(rows) - _MOST_ROWS} more</td></tr>')
    parts.append(f"<table>{''.join(lines)}</table>")
    layout = "display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start"
    return f'<p>{html.escape(title)}</p><div style="{layout}">{"".join(parts)}</div>'
