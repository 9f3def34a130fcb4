"""The palette type."""

from pixclust.io.files.atomic import Target
from pixclust.palettes.colors import ColorList


class Palette(ColorList):
    """Colors in order, with their `shares` of the pixels and their `names` where those are known."""

    def save(self, path: Target, format: str | None = None) -> None:
        """Write `.gpl`, `.ase`, `.json`, `.css`, a hex list (`.hex`, `.txt`) or swatches (`.png`).

        `format` is one of these suffixes, for a stream or to overrule the name.
        """
        from pixclust.palettes.writing import save_palette

        save_palette(self, path, format)

    def __repr__(self) -> str:
        return f"<Palette of {len(self)}: {' '.join(self.hex[:8])}{' ...' * (len(self) > 8)}>"

    def _repr_html_(self) -> str:
        from pixclust.io.notebook import html_card

        shares = [""] * len(self) if self.shares is None else [f"{share:.1%}" for share in self.shares]
        rows = list(zip(self.hex, self.hex, shares, self.names, strict=True))
        return html_card(None, self.title or "Palette", rows)
