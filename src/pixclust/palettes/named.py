"""Well-known palettes that can be asked for by name."""

import itertools


def _codes(text: str) -> tuple[str, ...]:
    return tuple(f"#{code}" for code in text.split())


def _grays(n: int) -> tuple[str, ...]:
    return tuple("#" + f"{255 * step // (n - 1):02x}" * 3 for step in range(n))


#: The hex codes of each palette, in the order of its device or standard.
NAMED_PALETTES = {
    "bw": _grays(2),
    "gray4": _grays(4),
    "gray16": _grays(16),
    "gameboy": _codes("9bbc0f 8bac0f 306230 0f380f"),
    "pico8": _codes(
        "000000 1d2b53 7e2553 008751 ab5236 5f574f c2c3c7 fff1e8 "
        "ff004d ffa300 ffec27 00e436 29adff 83769c ff77a8 ffccaa"
    ),
    "ega": _codes(
        "000000 0000aa 00aa00 00aaaa aa0000 aa00aa aa5500 aaaaaa "
        "555555 5555ff 55ff55 55ffff ff5555 ff55ff ffff55 ffffff"
    ),
    "websafe": tuple("#" + bytes(color).hex() for color in itertools.product(range(0, 256, 51), repeat=3)),
}
