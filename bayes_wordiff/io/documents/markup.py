"""Removal of URLs, HTML and the placeholders of deleted posts from a text."""

import html.entities
import re

_PLACEHOLDER = re.compile(r"(?i)\[ ?(?:deleted|removed|unavailable)(?: by [\w ]{1,30})? ?\]|<media omitted>")
_ANSI_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
# html.unescape alone would also replace names without a semicolon, as in "cut&copy".
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,32};)")
# An HTML parser would take "a <b and c> d" for a tag, so a tag with attributes needs an equals sign.
_TAG = re.compile(
    r"(?is)<(script|style)\b(?:(?!<\1).)*?</\1>|<!--(?:(?!<!--).)*?-->|<[!?][a-z][^<>]*+>"
    r"|</?([a-z][\w:-]*+)(?:\s[^<>=]*+=[^<>]*+|\s*+/?)>"
)
_INLINE_TAGS = frozenset(["b", "em", "font", "i", "mark", "span", "strong", "u", "wbr"])
"""The tags that may occur within a word, a hashtag or a URL. Any other tag separates words."""

# In a script without spaces, which includes the ranges below, the text continues directly after a URL.
_URL_CHARACTER = r'[^\s<>"()\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]'
_TOP_LEVEL_DOMAIN = re.compile(r"\.(?:com|org|net|edu|gov|be|co|io|ly|me)/")
_URL = re.compile(
    rf"(?i)(?:(?:https?|ftp)://|(?<![a-z\d.-])(?:www\.|[a-z\d][a-z\d.-]*{_TOP_LEVEL_DOMAIN.pattern}))"
    rf"(?:{_URL_CHARACTER}++|\({_URL_CHARACTER}*+\))*+"
)


def is_placeholder(text: str) -> bool:
    """Test whether all of `text` is a placeholder such as [deleted]."""
    return bool(_PLACEHOLDER.fullmatch(text.strip()))


def strip_markup(text: str) -> str:
    """Return `text` without URLs, HTML tags, colour codes and placeholders, and with its HTML entities decoded."""
    # The substring tests spare plain text the regular expressions.
    if "<" in text:
        text = _TAG.sub(_replace_tag, text)
    if "&" in text:
        text = _TAG.sub(_replace_tag, _ENTITY.sub(_decode_entity, text))  # feeds escape their tags
    if "[" in text or "<" in text:
        text = _PLACEHOLDER.sub(" ", _ANSI_COLOUR_CODE.sub("", text))
    if ("/" in text and ("://" in text or _TOP_LEVEL_DOMAIN.search(text))) or "ww." in text or "WW." in text:
        text = _URL.sub(" ", text)
    return text


def _replace_tag(match: re.Match[str]) -> str:
    return "" if (match[2] or "").lower() in _INLINE_TAGS else " "


def _decode_entity(match: re.Match[str]) -> str:
    """Decode an entity, which Reddit and Twitter may have escaped more than once."""
    is_known = match[1].startswith("#") or match[1] in html.entities.html5
    return html.unescape(f"&{match[1]}") if is_known else f"&{match[1]}"
