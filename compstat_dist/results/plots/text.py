"""Names from users' data as text in a figure: literal, short enough to fit, and in a font."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from textwrap import wrap

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_LONGEST = 32  # characters in a line
_PLACEHOLDERS = "lastresort"  # the name of fonts that have a box for every character


def text(label: object, width: int = _LONGEST, lines: int = 1) -> str:
    r"""A name on at most so many `lines`, which Matplotlib will not take for mathematics.

    >>> print(text("cost in $\nof a stay in hospital, by week", 24))
    cost in \$ of a s…by week
    """
    name = "".join(map(_legible, " ".join(str(label).split())))
    if len(name) > (room := width * lines - (lines - 1) * width // 4):
        name = f"{name[: room - room // 3]}…{name[1 - room // 3 :]}"
    if len(pieces := wrap(name, width)) > lines:
        pieces = [name[start : start + width] for start in range(0, len(name), width)]
    return "\n".join(pieces).replace("$", r"\$") or '""'


def texts(labels: Iterable[object], width: int = _LONGEST) -> list[str]:
    """Names for ticks. Those that shortening would make alike are numbered by their places."""
    given = list(map(str, labels))
    short = {label: text(label, width) for label in given}
    counts = Counter(short.values())
    return [
        short[label] + f" ({place})" * (counts[short[label]] > 1)
        for place, label in enumerate(given)
    ]


def set_fonts(figure: Figure) -> None:
    """Keep all text from TeX, and add installed fonts for characters that the usual one lacks."""
    for one in figure.findobj(Text):
        one.set_usetex(False)
        one.set_parse_math(True)  # or else an escaped dollar keeps its backslash
        if not (words := one.get_text()).isascii():
            others = sorted(set(filter(None, map(_family_with, words))))
            one.set_fontfamily([*one.get_fontfamily(), *others])


def _legible(character: str) -> str:
    """Its code point if no installed font has it, since boxes would all look the same."""
    if unicodedata.category(character) == "Cc" or _family_with(character) is None:
        return ascii(character)[1:-1]
    return character


def _family_with(character: str) -> str | None:
    """The name of a font that has it: empty if the usual font does, and None if none does."""
    if character.isascii() or _has(font_manager.findfont(font_manager.FontProperties()), character):
        return ""
    return _installed_with(character)


@cache
def _installed_with(character: str) -> str | None:
    fonts = font_manager.fontManager.ttflist
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name)):
        plain = font.style == "normal" and font.weight in (400, "normal", "regular")
        real = _PLACEHOLDERS not in font.name.lower().replace(" ", "")
        if plain and real and _has(font.fname, character):
            return font.name
    return None


def _has(path: str, character: str) -> bool:
    with suppress(OSError, RuntimeError):  # Matplotlib's list may name a font that is gone
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    return False
