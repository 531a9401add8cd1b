"""Users' words as figure labels in any script, without a change to matplotlib's font manager or rcParams."""

from contextlib import suppress
from copy import deepcopy
from functools import cache
from os.path import isabs
from typing import Any, Self

from matplotlib import font_manager, rcParams

from bayes_wordiff.utils.formatting import sanitise_name


class _FallbackFontProperties(font_manager.FontProperties):
    """Font properties whose list of families may include the absolute paths of font files.

    Matplotlib falls back glyph by glyph only between families, which it resolves one at a time, and it finds a family
    by name only if its global font manager lists it. A font installed after that list was cached is given by path.
    """

    def copy(self) -> Self:
        """Return a copy of this class, where the inherited method returns one of the base class."""
        return deepcopy(self)

    def get_file(self) -> Any:
        family, *other_families = self.get_family()
        return family if isabs(family) and not other_families else super().get_file()


def prepare_label(name: str) -> tuple[str, dict[str, Any]]:
    """Return the text that displays `name`, and the keyword arguments of its `matplotlib.text.Text`.

    Dollar signs are not parsed as mathematics. A character that no installed font has is replaced by its code point.
    """
    text = sanitise_name(name)
    default_font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    fallbacks = {
        character: next((font for font, code_points in _load_character_maps() if ord(character) in code_points), "")
        for character in text
        if not default_font.get_char_index(ord(character))
    }
    escapes = {ord(character): f"[U+{ord(character):04X}]" for character, font in fallbacks.items() if not font}
    properties = _FallbackFontProperties(family=[*rcParams["font.family"], *sorted(set(fallbacks.values()) - {""})])
    return text.translate(escapes), {"fontproperties": properties, "parse_math": False, "usetex": False}


@cache
def _load_character_maps() -> list[tuple[str, set[int]]]:
    """Return each upright font family's name or path with its code points, sans-serif families first."""
    entries = [(entry.name, entry) for entry in font_manager.fontManager.ttflist]
    for path in sorted(set(font_manager.findSystemFonts()) - {entry.fname for _, entry in entries}):
        with suppress(RuntimeError, NotImplementedError):  # bitmap and colour fonts
            entries.append((path, font_manager.ttfFontProperty(font_manager.get_font(path))))
    entries.sort(key=lambda pair: ("Sans" not in pair[1].name, pair[1].name, pair[1].weight != 400))
    character_maps = {}
    for font, entry in entries:
        # The glyphs of these fonts are placeholders, are in TeX's encodings, or are private to macOS.
        is_text_font = entry.style == "normal" and not entry.name.startswith(("Last Resort", "cm", "."))
        if is_text_font and entry.name not in character_maps:
            character_maps[entry.name] = font, set(font_manager.get_font(entry.fname).get_charmap())
    return list(character_maps.values())
