"""What a search finds, and its contact sheet."""

import base64
import html
import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import PIL.Image

from pixclust.color.names import hex_code
from pixclust.errors import PixclustError
from pixclust.io.files.atomic import Target, replacing
from pixclust.runtime.progress import without_stages
from pixclust.runtime.threads import parallel_map
from pixclust.search.codebook import main_colors
from pixclust.search.signature import shares_of
from pixclust.search.thumbnail import thumbnail_of

#: The short side of a photo on the sheet.
_SHEET_SIDE = 200

_STYLE = """
.pixclust-sheet { display: grid; grid-template-columns: repeat(auto-fill, minmax(220px, 1fr)); gap: 20px }
.pixclust-sheet figure { margin: 0; font: 13px system-ui, sans-serif; overflow-wrap: anywhere }
.pixclust-sheet img, .pixclust-sheet p { width: 100%; height: 180px; margin: 0; display: grid;
  object-fit: contain; place-items: center; background: #8882 }
.pixclust-sheet div { display: flex; height: 12px; margin: 4px 0 }
.pixclust-sheet b { float: right; margin-left: 1em }
"""

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<body style="margin: 24px; font-family: system-ui, sans-serif">
<h1 style="font-size: 20px; overflow-wrap: anywhere">{title}</h1>
{sheet}
</body>
</html>
"""


@dataclass(frozen=True)
class Match:
    """A picture that was found: its absolute `path`, and a `score` from 0 to 1."""

    path: Path
    score: float
    signature: np.ndarray = field(repr=False, compare=False)

    @property
    def colors(self) -> dict[str, float]:
        """The picture's main colors as hex codes, roughly, with their shares; largest first."""
        return {hex_code(color): share for color, share in main_colors(shares_of(self.signature))}


class Matches(list[Match]):
    """A list of matches, best first, which a notebook shows as a contact sheet."""

    def save(self, path: Target, title: str = "Pictures found by color") -> None:
        """Write a contact sheet: one HTML file that holds its thumbnails, with links to the files."""
        page = _PAGE.format(title=html.escape(title), sheet=self._repr_html_())
        with replacing(path) as stream:
            stream.write(page.encode(errors="replace"))

    def _repr_html_(self) -> str:
        figures = "\n".join(parallel_map(_figure, self, "Drawing"))
        return f'<style>{_STYLE}</style>\n<section class="pixclust-sheet">\n{figures}\n</section>'


def _figure(match: Match) -> str:
    name = html.escape(match.path.name.encode(errors="replace").decode())
    try:
        with without_stages():
            picture = f'<img alt="{name}" src="{_data_url(thumbnail_of(match.path, _SHEET_SIDE))}">'
    except PixclustError:
        picture = "<p>The file cannot be read now.</p>"
    swatches = "".join(
        f'<span title="{code}" style="flex: {100 * share:.1f}; background: {code}"></span>'
        for code, share in match.colors.items()
    )
    link = f'<a href="{html.escape(match.path.as_uri())}">{name}</a>'
    caption = f"<figcaption><b>{match.score:.3f}</b>{link}</figcaption>"
    return f"<figure>{picture}<div>{swatches}</div>{caption}</figure>"


def _data_url(pixels: np.ndarray) -> str:
    format, encoded = "png" if pixels.shape[-1] == 4 else "jpeg", io.BytesIO()
    PIL.Image.fromarray(pixels).save(encoded, format, quality=85)
    return f"data:image/{format};base64,{base64.b64encode(encoded.getvalue()).decode()}"
