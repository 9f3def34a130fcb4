import pytest

from pixclust.color.names import parse_color
from pixclust.errors import OptionError


@pytest.mark.parametrize(
    ("text", "color"),
    [
        ("Teal", (0, 128, 128)),
        ("light blue", (173, 216, 230)),
        ("FF8000", (255, 128, 0)),
        ("#f80", (255, 136, 0)),
        ("rgb(1, 2, 3)", (1, 2, 3)),
        ("rgba(1, 2, 3, 1)", (1, 2, 3, 255)),
        ("rgba(1, 2, 3, 0.2)", (1, 2, 3, 51)),
        ("transparent", (0, 0, 0, 0)),
    ],
)
def test_colors_as_people_write_them(text, color):
    assert parse_color(text) == color


@pytest.mark.parametrize("text", ["", "#12345", "rgb(300,0,0)", "hsl(0,900%,50%)", "x" * 10_000])
def test_what_is_not_a_color(text):
    with pytest.raises(OptionError, match="is not a color") as caught:
        parse_color(text)
    assert len(str(caught.value)) < 150


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(OptionError, match="Did you mean 'turquoise'"):
        parse_color("turqoise")


@pytest.mark.parametrize(
    "text",
    [
        "rgb(0 128 128)",
        "RGB( 0% 50.2% 50.2% )",
        "rgb(none 1.28e2 127.6)",
        "hsl(180deg 100% 25%)",
        "hsl(180deg, 100%, 25%)",
        "hsl(-0.5turn 100 25)",
        "hsl(200grad 100% 25%)",
        "hsl(3.14159rad 100% 25.1%)",
        "hwb(180 0% 49.8%)",
        "lab(47.99% -30.39 -8.98)",
        "lch(47.99 31.69 196.45)",
        "oklab(0.5431 -0.0896 -0.0236)",
        "oklch(54.312% 0.09271 194.769)",
    ],
)
def test_teal_in_every_css_function(text):
    assert parse_color(text) == (0, 128, 128)


@pytest.mark.parametrize("text", ["rgb(1 2 3 / 20%)", "rgba(1 2 3/.2)", "rgb(1,2,3,20%)", "rgba(1,2,3,51)"])
def test_opacity(text):
    assert parse_color(text) == (1, 2, 3, 51)


@pytest.mark.parametrize(
    "text", ["rgb(1 2)", "rgb(1 2 3 /)", "rgb(1deg 2 3)", "lab(50 1e99 0)", "hsl(9% 1 1)"]
)
def test_a_malformed_function_is_refused(text):
    with pytest.raises(OptionError, match="Write it as"):
        parse_color(text)
