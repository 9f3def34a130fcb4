"""Reading palettes that are text: GIMP's, JSON, CSS, and lists of colors as people type and export them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from pixclust.color.css import FUNCTION
from pixclust.color.names import color_if_any, css_name, hex_code, parse_color
from pixclust.errors import DataError, OptionError
from pixclust.limits import MAX_PALETTE_COLORS
from pixclust.palettes.colors import Swatch

#: The version of the JSON that we write. Other programs' JSON has none, or its own.
JSON_FORMAT, JSON_VERSION = "pixclust-palette", 1

#: Reading stops at this many colors, which are enough to refuse the file.
_TOO_MANY = MAX_PALETTE_COLORS + 1

#: Quotes and separators between colors. A hyphen is one only between codes, as in the address of a palette.
_SEPARATORS = re.compile(r"""[\s,;:=|"'\[\]{}()]+|(?<=[0-9a-fA-F]{6})-(?=[0-9a-fA-F]{6})""")
_NUMBER = re.compile(r"[-+]?[0-9][0-9.eE+]*%?")

#: A word that is meant as a code, even if mistyped: it has a prefix, or is hex with a digit in it.
_CODE = re.compile(r"(?:#|0x).*|(?=.*[0-9])[0-9a-f]{5,9}|[0-9a-f]{6}|[0-9a-f]{8}", re.IGNORECASE)

#: `#` starts a comment only before a space, since #ff00gg is a mistyped code.
_COMMENT = re.compile(r"(?:^|\s)(?://|#[\s#]|#$).*|^;.*|\s;\s+(?!#|[0-9a-f]{6}).*", re.IGNORECASE)

#: A first line without codes is a heading if it has one of these words.
_HEADINGS = {"hex", "color", "colors", "colour", "colours", "code", "name", "r", "rgb", "palette"}

_JSON_LISTS = ("colors", "colours", "palette", "swatches")
_JSON_COLORS = ("hex", "color", "colour", "value", "rgb", "rgba")


def read_text(text: str, name: str) -> tuple[list[Swatch], str]:
    """The swatches, and the palette's title if it has one."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    first = next(filter(None, lines), "")
    if first.lower().startswith("gimp palette"):
        return _read_gpl(lines, name)
    # Comments are blanked, not dropped, so that every line keeps its number.
    bare = [_COMMENT.sub("", line) for line in lines]
    filled = [number for number, line in enumerate(bare) if line]
    if not filled:
        return [], ""
    start = filled[0]
    body = "\n" * start + "\n".join(lines[start:])
    if re.match(r"\s*(\{|\[(?!\s*['(#]))", body):
        return _read_json(body, name)
    if re.search(r"--\w[\w-]{0,200}\s*:", "\n".join(bare)):
        return _read_css(body, name), ""
    if first == "JASC-PAL":
        bare[start : start + 3] = ["", "", ""]
        return _by_line(bare, name, lambda line: [Swatch(_channels(line.split()))]), ""
    with _at(f"{name}, line {start + 1}"):
        if len(filled) > 1 and _is_heading(bare[start], bare[filled[1]]):
            bare[start] = ""
    alpha_first = first.startswith(";") and "paint.net" in text.lower()
    # In a bracketed list, or one on a single line, "teal" beside a code is a color and not that code's name.
    named = not (bare[start].startswith("[") or (len(filled) == 1 and bare[start].count(",") == 1))
    return _by_line(bare, name, lambda line: _listed(line, alpha_first, named)), ""


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except OptionError as error:
        raise DataError(f"{place}: {error}") from error


def _by_line(lines: list[str], name: str, read_line: Callable[[str], Iterable[Swatch]]) -> list[Swatch]:
    swatches: list[Swatch] = []
    for number, line in enumerate(lines, 1):
        if line and len(swatches) < _TOO_MANY:
            with _at(f"{name}, line {number}"):
                swatches += islice(read_line(line), _TOO_MANY)
    return swatches


def _channels(values: list[Any], counts: tuple[int, ...] = (3, 4)) -> tuple[int, ...]:
    texts = list(map(str, values))
    if len(texts) in counts and all(re.fullmatch(r"[0-9]{1,3}(\.0+)?", text) for text in texts):
        color = tuple(int(float(text)) for text in texts)
        # 1.0 may mean full, so it is taken only beside a value that shows the scale.
        if max(color) <= 255 and not (max(color) == 1 and "." in "".join(texts)):
            return color
    shown = " ".join(map(str, values[:5]))[:40]
    raise OptionError(f"{shown!r} is not a color. Give {counts[0]} whole numbers from 0 to 255.")


def _read_gpl(lines: list[str], name: str) -> tuple[list[Swatch], str]:
    header = {"channels": "RGB", "name": ""}

    def read_line(line: str) -> list[Swatch]:
        key, colon, value = line.partition(":")
        if colon and key.strip().lower() in ("name", "columns", "channels"):
            header[key.strip().lower()] = value.strip()
        elif not line.lower().startswith(("#", "gimp palette")):
            # Aseprite adds a fourth number, and says so in the header.
            count = 4 if header["channels"].upper() == "RGBA" else 3
            words = line.split(None, count)
            label = "".join(words[count:])
            return [Swatch(_channels(words[:count], (count,)), "" if label == "Untitled" else label)]
        return []

    return _by_line(lines, name, read_line), header["name"]


def _read_css(text: str, name: str) -> list[Swatch]:
    """The custom properties. Those that hold no color, such as a length, are passed over."""

    def read_line(line: str) -> Iterator[Swatch]:
        for label, value in re.findall(r"--([\w-]{1,200})\s*:\s*([^;}!]+)", line):
            if re.match(r"#|(rgb|hsl|hwb|lab|lch|okl|color)\w*\(", value) or color_if_any(value):
                yield Swatch(
                    parse_color(value), css_name(value) if re.fullmatch(r"color-\d+", label) else label
                )

    bare = re.sub(r"/\*.*?(\*/|\Z)", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.DOTALL)
    # A formatter may spread a call over several lines. Its line breaks move behind it.
    bare = FUNCTION.sub(lambda call: call[0].replace("\n", " ") + "\n" * call[0].count("\n"), bare)
    return _by_line(bare.split("\n"), name, read_line)


def _words(text: str) -> list[str]:
    return list(filter(None, _SEPARATORS.split(text)))


def _is_heading(line: str, following: str) -> bool:
    words = _words(line.lower())
    channels = "".join(word[0] for word in words if word in ("r", "g", "b", "red", "green", "blue"))
    if len(channels) == 3 and not any(map(_CODE.fullmatch, words)):
        if sum(map(bool, map(_NUMBER.fullmatch, _words(following)))) >= 3 and channels != "rgb":
            raise OptionError("The columns must be in the order red, green, blue.")
        if any(map(_NUMBER.fullmatch, _words(following))):
            return True
    return bool(_HEADINGS & set(words)) and not any(_CODE.fullmatch(word) or word.isdigit() for word in words)


def _listed(line: str, alpha_first: bool, named: bool) -> Iterable[Swatch]:
    """A line holds colors and nothing else, or if `named`, one color and its name."""
    line = FUNCTION.sub(lambda call: f" {hex_code(parse_color(call[0]))} ", line)
    words = _words(line)
    codes = [word for word in words if _CODE.fullmatch(word)]
    if len(codes) == 2 and codes[0].startswith("#") != codes[1].startswith("#"):
        codes = [word for word in codes if not word.isalpha()]  # "facade" is a name.
    if len(codes) == 1 and named:
        return [Swatch(_code(codes[0], alpha_first), " ".join(word for word in words if word != codes[0]))]
    if not codes and (numbers := [word for word in words if _NUMBER.fullmatch(word)]):
        return [Swatch(_channels(numbers, (3,)), " ".join(word for word in words if word not in numbers[:3]))]
    # "light blue, navy" is two colors.
    colors = words if codes else (part for cell in re.split("[,;\t|]", line) for part in _names_in(cell))
    return (Swatch(_code(color, alpha_first), css_name(color)) for color in colors)


def _names_in(cell: str) -> list[str]:
    words = _words(cell)
    return ["".join(words)] if color_if_any("".join(words)) else words


def _code(word: str, alpha_first: bool = False) -> tuple[int, ...]:
    bare = word.lower().removeprefix("0x")
    if not re.fullmatch("[0-9a-f]{8}", bare):
        return parse_color(bare if re.fullmatch("[0-9a-f]{6}", bare) else word)
    if not alpha_first:
        raise OptionError(f"{word!r} may have its opacity first or last. Write it as #rrggbbaa.")
    return parse_color(bare[2:] + bare[:2])


def _read_json(text: str, name: str) -> tuple[list[Swatch], str]:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise DataError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise DataError(f"{name}, line 1: this JSON is not a list of colors.") from error
    title = ""
    if isinstance(data, dict):
        if data.get("format") == JSON_FORMAT and (version := data.get("version")) != JSON_VERSION:
            if isinstance(version, int) and version > JSON_VERSION:
                raise DataError(f"{name} is in version {version} of the palette format. Upgrade pixclust.")
            raise DataError(f'{name} is damaged: its "version" must be the number {JSON_VERSION}.')
        fields = {key.lower(): value for key, value in data.items()}
        if key := next((key for key in _JSON_LISTS if isinstance(fields.get(key), list | dict)), None):
            data, title = fields[key], fields.get("name") or ""
    swatches = []
    entries = data.items() if isinstance(data, dict) else (("", entry) for entry in data)
    for label, entry in islice(entries, _TOO_MANY):
        try:
            swatches.append(_json_swatch(entry, label))
        except OptionError as error:
            line = _line_of(entry, text)
            raise DataError(f"{name}, line {line}, color {len(swatches) + 1}: {error}") from error
    return swatches, title if isinstance(title, str) else ""


def _json_swatch(entry: Any, label: str) -> Swatch:
    if not isinstance(entry, dict):
        return Swatch(_json_color(entry), label or (css_name(entry) if isinstance(entry, str) else ""))
    fields = {key.lower(): value for key, value in entry.items()}
    color = _json_color(next((fields[key] for key in _JSON_COLORS if key in fields), fields))
    label, share = fields.get("name", label), fields.get("share")
    is_share = isinstance(share, int | float) and 0 <= share <= 1
    return Swatch(color, label if isinstance(label, str) else "", share if is_share else None)


def _json_color(value: Any) -> tuple[int, ...]:
    if isinstance(value, str):
        return _code(value.strip())
    if isinstance(value, dict):
        for keys in ("rgba", "rgb", ("red", "green", "blue")):
            if all(key in value for key in keys):
                channels = [value[key] for key in keys]
                # An opacity from 0 to 1, as CSS and JavaScript have it.
                if keys == "rgba" and isinstance(value["a"], int | float) and 0 <= value["a"] <= 1:
                    channels[3] = round(255 * value["a"])
                return _channels(channels)
        raise OptionError('this entry has no "hex" or "rgb".')
    return _channels(value if isinstance(value, list) else [value])


def _line_of(entry: Any, text: str) -> int:
    """Where a parsed entry stands: `json` keeps no positions, so parse from each place where it may start."""
    decoder = json.JSONDecoder()
    opening = re.escape(json.dumps(entry)[0])
    for start in re.finditer(rf"(?<=[\s,:\[]){opening}", text):
        try:
            if decoder.raw_decode(text, start.start())[0] == entry:
                return text.count("\n", 0, start.start()) + 1
        except ValueError:
            continue
    return 1
