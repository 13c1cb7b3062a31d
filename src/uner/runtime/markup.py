"""Overwriting HTML, Markdown, emoji and invisible characters with placeholders, which preserves offsets."""

import re
import unicodedata
from html import unescape

from .patterns import (
    BLOCK_TAG,
    CELL_SEPARATOR,
    CHARACTER_REFERENCE,
    EMOJI,
    ENTITY_BOUNDARY,
    HIDDEN,
    INLINE_TAG,
    INVISIBLE,
    LINE_BREAK_TAG,
    LINK_TARGET,
    PARAGRAPH_SEPARATOR,
)

_PLACEHOLDERS = {
    "hidden": HIDDEN,
    "boundary": ENTITY_BOUNDARY,
    "cell": CELL_SEPARATOR,
    "paragraph": PARAGRAPH_SEPARATOR,
    "line": "\x85",
}
# The content stops at the next opening delimiter, so that unclosed elements take linear time.
_CODE_ELEMENT = "|".join(rf"(?is:<{name}\b(?:(?!</?{name}\b).)*+</{name}\s*+>)" for name in ("script", "style"))
_COMMENT = r"(?s:<!--(?:(?!<!--|-->).)*+-->)|<(?:!(?i:doctype)|\?xml)\s[^<>]*+>"
_UPPERCASE = "".join(filter(str.isupper, map(chr, range(0x530))))  # Latin, Greek and Cyrillic
# The end of a link before another link, or of a span before a capitalized span with no space between them.
_END_BEFORE_SIBLING = rf"</a>(?=\s*+<a\s)|{LINK_TARGET}(?=\s*+\[)|</span>(?=<span\b[^<>]*+>[{_UPPERCASE}])"
_MARKUP = re.compile(
    r"(?![a-zA-Z]|(?<=[^\n]) )(?:"  # skips most characters, for speed
    rf"(?P<cell>(?=</?(?i:li|t[dh])\b){BLOCK_TAG}|(?<![^\n])[ \t]*+\*(?= ))"  # the last is a list's bullet
    rf"|(?P<paragraph>{_CODE_ELEMENT}|{BLOCK_TAG}|\f)"
    rf"|(?P<line>(?:{LINE_BREAK_TAG})(?:\r?\n)?)"
    rf"|(?P<boundary>[{EMOJI}]|[0-9#*]\ufe0f?\u20e3|[©®™‼⁉↔-↪]\ufe0f|{_END_BEFORE_SIBLING})"
    rf"|(?P<hidden>{_COMMENT}|{INLINE_TAG}|{LINK_TARGET}|!?\[(?=[^\[\]]*+{LINK_TARGET})|[{INVISIBLE}]"
    r"|\*++|`++|~~++|(?<!\w)_++|(?<!_)_++(?!\w)|(?<![^\n])>[> ]*+))"
)
_HEADING = re.compile(r"^(#{1,6}) ([^\r\n]*+)([\r\n]?)", re.MULTILINE)
_REFERENCE = re.compile(CHARACTER_REFERENCE)
_INVISIBLE = re.compile(rf"[{INVISIBLE}]")
_VISIBLE_PART = re.compile(rf"[^\s{INVISIBLE}](?:.*[^\s{INVISIBLE}])?", re.DOTALL)
# Each match of _MARKUP, _HEADING or _REFERENCE, and each table row, has one of these characters, an unprintable one,
# or three spaces.
_MARKUP_CHARACTER = re.compile(rf"[<>*`~_\]#&|\u20e3{EMOJI}{INVISIBLE}]")


def is_plain_text(text: str) -> bool:
    """Return True only if `text` has no markup or layout, and is in NFC."""
    return (
        text.isprintable()
        and not _MARKUP_CHARACTER.search(text)
        and "  " not in text
        and unicodedata.is_normalized("NFC", text)
    )


def overwrite_markup(text: str) -> str:
    text = _MARKUP.sub(lambda match: _PLACEHOLDERS[str(match.lastgroup)].ljust(len(match[0]), HIDDEN), text)
    return _HEADING.sub(
        lambda match: f"{PARAGRAPH_SEPARATOR * len(match[1])} {match[2]}{PARAGRAPH_SEPARATOR * len(match[3])}", text
    )


def split_visible(token: str) -> tuple[str, str, str]:
    """Return the token's invisible prefix, its visible text and its invisible suffix."""
    if "&" in token:
        token = _REFERENCE.sub(lambda match: unescape(match[0]), token)
    visible = _VISIBLE_PART.search(token)
    if not visible:
        return token, "", ""
    return token[: visible.start()], " ".join(_INVISIBLE.sub("", visible[0]).split()), token[visible.end() :]
