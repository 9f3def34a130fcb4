import numpy as np
import pytest
from matplotlib.colors import XKCD_COLORS

from pixclust.color.families import everyday_name, names_of, typicality
from pixclust.color.names import parse_color

BASIC = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "gray", "white"]

CUBE = (np.indices((18,) * 3).reshape(3, -1).T * 15).astype(np.uint8)


def named(*texts):
    return names_of(np.array([parse_color(text) for text in texts], np.uint8))


def test_colors_have_the_names_that_people_use():
    expected = {"#9c2225": "dark red", "#5b4533": "brown", "#87ceeb": "light blue", "#000080": "dark blue"}
    assert named(*expected) == list(expected.values())
    words = [word for word in BASIC if word != "brown"] + ["teal", "olive", "turquoise"]
    assert named(*words) == words
    assert named("transparent") == ["transparent"]


def test_grays_are_called_gray():
    names = names_of(np.arange(256, dtype=np.uint8).repeat(3).reshape(-1, 3))
    assert list(dict.fromkeys(names)) == ["black", "dark gray", "gray", "light gray", "white"]


def test_names_agree_with_the_xkcd_survey():
    finer = {
        "olive": ["green"],
        "teal": ["green", "blue"],
        "turquoise": ["green", "blue"],
        "beige": ["brown"],
    }
    agree = []
    for name, code in XKCD_COLORS.items():
        *others, word = name.removeprefix("xkcd:").replace("grey", "gray").split()
        if word in BASIC and not any(each[:-1] in " ".join(others) for each in BASIC):
            ours = named(code)[0].split()[-1]
            agree.append(word in finer.get(ours, [ours]))
    assert len(agree) > 400
    assert np.mean(agree) > 0.95


def test_every_name_can_be_searched_for_and_finds_its_own_family():
    names = names_of(CUBE)
    for name in set(names):
        assert everyday_name(name) == name
        assert names[typicality(CUBE, name).argmax()].split()[-1] == name.split()[-1]


@pytest.mark.parametrize("word", BASIC)
def test_dark_is_darker_than_light(word):
    dark, light = (
        np.average(CUBE.mean(axis=1), weights=typicality(CUBE, f"{shade} {word}"))
        for shade in ("dark", "light")
    )
    assert dark < light


@pytest.mark.parametrize("text", ["", "light", "steelblue", "sky blue", "dark light red", "#ff0000"])
def test_what_is_no_family(text):
    assert everyday_name(text) is None
