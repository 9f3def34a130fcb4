import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pixclust
from pixclust.errors import OptionError


def luminance(code):
    """As WCAG 2 defines it."""
    channels = [byte / 255 for byte in bytes.fromhex(code[1:])]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(*codes):
    darker, lighter = sorted(map(luminance, codes))
    return (lighter + 0.05) / (darker + 0.05)


@example([(0, 0, 0)], "light")
@example([(255, 255, 255)], "dark")
@example([(119, 119, 119)], "auto")
@given(
    st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=1, max_size=8),
    st.sampled_from(["auto", "light", "dark"]),
)
def test_any_palette_gives_a_readable_theme(colors, scheme):
    theme = pixclust.Palette(colors).theme(scheme)
    ratios = {role: contrast(getattr(theme, role), theme.background) for role in ("text", "accent")}
    assert theme.contrast == pytest.approx(ratios)
    assert ratios["text"] >= 7 and ratios["accent"] >= 4.5
    assert scheme in ("auto", "light" if luminance(theme.background) > 0.5 else "dark")


def test_colors_that_are_readable_stay_as_they_are():
    palette = pixclust.Palette([[16, 24, 40], [240, 238, 230], [255, 140, 0]], [0.7, 0.25, 0.05])
    assert palette.theme().hex == ["#101828", "#f0eee6", "#ff8c00"]
    light = palette.theme("light")
    assert (light.background, light.text) == ("#f0eee6", "#101828")
    red, green, blue = light.colors[2]
    assert red > green > blue and light.contrast["accent"] < 4.6


def test_a_small_accent_is_no_background():
    theme = pixclust.Palette([[35, 38, 41], [0, 255, 240]], [0.98, 0.02]).theme("light")
    assert max(theme.colors[0]) - min(theme.colors[0]) < 10


def test_a_transparent_color_has_no_role():
    palette = pixclust.Palette([[0, 255, 0, 0], [255, 255, 255, 255], [0, 0, 200, 255]])
    assert palette.theme("light").hex[::2] == ["#ffffff", "#0000c8"]


def test_css_names_the_roles(tmp_path):
    theme = pixclust.Palette([[255, 255, 255], [0, 0, 0], [0, 0, 200]]).theme("light")
    theme.save(tmp_path / "page.css")
    assert (tmp_path / "page.css").read_text() == (
        ":root {\n  --background: #ffffff;\n  --text: #000000;\n  --accent: #0000c8;\n}\n"
    )
    assert pixclust.load_palette(tmp_path / "page.css").hex == theme.hex
    with pytest.raises(OptionError, match="auto, light, dark"):
        theme.theme("night")
