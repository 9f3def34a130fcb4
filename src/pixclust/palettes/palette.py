"""The palette type, and the theme that is made from one."""

from pixclust.io.files.atomic import Target
from pixclust.palettes.colors import ColorList
from pixclust.palettes.theme import ROLES, Scheme, contrast_ratio, theme_colors


class Palette(ColorList):
    """Colors in order, with their `shares` of the pixels and their `names` where those are known."""

    def save(self, path: Target, format: str | None = None) -> None:
        """Write `.gpl`, `.ase`, `.json`, `.css`, a hex list (`.hex`, `.txt`) or swatches (`.png`).

        `format` is one of these suffixes, for a stream or to overrule the name.
        """
        from pixclust.palettes.writing import save_palette

        save_palette(self, path, format)

    def theme(self, scheme: Scheme = "auto") -> "Theme":
        """A background, a text color and an accent from these colors, made lighter or darker to be readable.

        `scheme` is "light" or "dark" for such a background, or "auto" to follow most of the palette.
        """
        return Theme(theme_colors(self, scheme), given_names=ROLES, title=self.title)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)}: {' '.join(self.hex[:8])}{' ...' * (len(self) > 8)}>"

    def _repr_html_(self) -> str:
        from pixclust.io.notebook import html_card

        shares = [""] * len(self) if self.shares is None else [f"{share:.1%}" for share in self.shares]
        rows = list(zip(self.hex, self.hex, shares, self.names, strict=True))
        return html_card(None, self.title or type(self).__name__, rows)


class Theme(Palette):
    """The colors of a page, from `Palette.theme`. In CSS they are `--background`, `--text` and `--accent`."""

    @property
    def background(self) -> str:
        """A hex code."""
        return self.hex[0]

    @property
    def text(self) -> str:
        """A hex code, whose contrast with the background is at least 7."""
        return self.hex[1]

    @property
    def accent(self) -> str:
        """A hex code, whose contrast with the background is at least 4.5."""
        return self.hex[2]

    @property
    def contrast(self) -> dict[str, float]:
        """WCAG's contrast ratio of "text" and of "accent" with the background."""
        return dict(zip(ROLES[1:], contrast_ratio(self.colors[1:], self.colors[0]).tolist(), strict=True))
