"""Ordering file names by the numbers in them. The names together decide what a dash or a dot means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)*)")

#: The texts that lead up to a number. Numbers with the same ones play the same part in their names.
_Field = tuple[str, ...]


class _Number(NamedTuple):
    """Digits, split at their dots, and the text between them and the number before."""

    field: _Field
    before: str
    digits: list[str]


def by_number(names: Sequence[str]) -> list[str]:
    """Sort as in `z-2.5, z0, z2.25, z2.5`, but also `img-1, img-2, img-10` and `s1.9, s1.10`."""
    parsed = {name: _parse(name.lower()) for name in names}
    fields: dict[_Field, list[_Number]] = defaultdict(list)
    for numbers, _ in parsed.values():
        for number in numbers:
            fields[number.field].append(number)
    texts = {field: {number.before for number in numbers} for field, numbers in fields.items()}
    is_decimal = {
        field: any(_is_negative(number, texts[field]) for number in numbers) or _are_decimals(numbers)
        for field, numbers in fields.items()
    }

    def key(name: str) -> list[tuple[str, list[Decimal]]]:
        numbers, rest = parsed[name]
        return [*(_value(each, texts[each.field], is_decimal[each.field]) for each in numbers), (rest, [])]

    return sorted(names, key=key)


def _parse(name: str) -> tuple[list[_Number], str]:
    """The numbers in a name, and the text after the last."""
    *parts, rest = _NUMBER.split(name)
    field: _Field = ()
    numbers = []
    for before, digits in zip(parts[::2], parts[1::2], strict=True):
        field += (before.rstrip("+-"),)
        numbers.append(_Number(field, before, digits.split(".")))
    return numbers, rest


def _value(number: _Number, texts: set[str], is_decimal: bool) -> tuple[str, list[Decimal]]:
    digits = [".".join(number.digits)] if is_decimal and len(number.digits) == 2 else number.digits
    if _is_negative(number, texts):
        return number.before[:-1], [-Decimal(digits[0]), *map(Decimal, digits[1:])]
    return number.before.removesuffix("+"), list(map(Decimal, digits))


def _is_negative(number: _Number, texts: set[str]) -> bool:
    """A dash is a minus where it cannot be a separator, or where other names do without it."""
    if not number.before.endswith("-"):
        return False
    if not (text := number.before[:-1]):
        return len(number.field) == 1  # Between two numbers, as in a date, it is a separator.
    return not text[-1].isalnum() or text in texts or f"{text}+" in texts


def _are_decimals(numbers: Sequence[_Number]) -> bool:
    """Whether the digits after a dot are a fraction, and not a second counter."""
    if any(len(number.digits) > 2 for number in numbers):
        return False
    tails: dict[str, set[str]] = defaultdict(set)
    for number in numbers:
        tails[number.digits[0]].update(number.digits[1:])
    long = [tail for group in tails.values() for tail in group if len(tail) > 1]
    # With equal widths, both readings give one order. With unequal ones, nothing was padded:
    # no counter starts with a zero, and no fraction ends with one.
    if any(tail.startswith("0") for tail in long):
        return True
    if any(tail.endswith("0") for tail in long):
        return False
    return _unevenness(tails.values(), "0.") <= _unevenness(tails.values(), "")


def _unevenness(groups: Iterable[set[str]], prefix: str) -> Decimal:
    """The longest step over the shortest, if each group's digits are read as numbers after `prefix`."""
    ordered = (sorted({Decimal(prefix + tail) for tail in group}) for group in groups)
    steps = [high - low for values in ordered for low, high in pairwise(values)]
    return max(steps) / min(steps) if steps else Decimal(1)
