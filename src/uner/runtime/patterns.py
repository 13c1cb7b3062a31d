"""Character classes and markup patterns, shared by the tokenizer and paragraph extraction."""

import re
import unicodedata
from itertools import chain, groupby


def _build_combining_mark_class() -> str:
    assigned = chain(range(0x300, 0x1F000), range(0xE0100, 0xE01F0))
    marks = [code for code in assigned if unicodedata.category(chr(code)).startswith("M")]
    runs = [[code for _, code in run] for _, run in groupby(enumerate(marks), lambda pair: pair[1] - pair[0])]
    return "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs)


# Contents of regex character classes, without the brackets.
MARKS = _build_combining_mark_class()
INVISIBLE = (
    r"\x00-\x08\x0e-\x1b\x7f\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
    r"\U000e0000-\U000e01ef"
)
EMOJI = r"\u231a\u231b\u23e9-\u23fa\u25b6\u25c0\u2600-\u27bf\u2b05-\u2b07\u2b1b\u2b1c\u2b50\u2b55\U0001f000-\U0001faff"
UNSPACED = (
    r"\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    r"\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana and bopomofo
    r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)

KATAKANA = r"\u30a1-\u30fa\uff66-\uff9d"  # without the middle dot, and the length and voicing marks
BULLET = "•·–—-"

# Placeholders that overwrite markup and layout. The two separators are whitespace.
HIDDEN, ENTITY_BOUNDARY, CELL_SEPARATOR, PARAGRAPH_SEPARATOR = "\x00", "\x01", "\x1f", "\u2029"

NEWLINE = r"(?:\r\n|\r(?!\n)|[\n\x85\u2028])"
KATAKANA_WORD = rf"[{KATAKANA}][{KATAKANA}\u30fc\u3099\u309a\uff9e\uff9f]*+"
EMAIL_ADDRESS = r"(?a:[\w][\w.+-]{0,63}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+)++)"

# A tag has an HTML name, or an attribute with a value, so that the name in "<Maria Silva>" is still read.
# The attribute count is bounded, since a quoted value can contain the start of another tag.
_ATTRIBUTE_NAME = r"\s++[\w:@.-]++"
_VALUE = r"""\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'<>]++)"""
_VALUED_ATTRIBUTES = (
    rf"(?:{_ATTRIBUTE_NAME}(?!\s*+=)){{0,4}}+{_ATTRIBUTE_NAME}{_VALUE}(?:{_ATTRIBUTE_NAME}(?:{_VALUE})?+){{0,63}}+"
)
_ATTRIBUTES = rf"(?:{_VALUED_ATTRIBUTES}|\s++(?:hidden|open|selected|disabled|controls))?\s*+/?>"
INLINE_TAG = (
    r"</?(?i:a|abbr|b|cite|code|del|em|font|i|img|ins|kbd|mark|q|s|small|span|strong|sub|sup|svg|time|u|wbr)"
    rf"{_ATTRIBUTES}|<[a-zA-Z][\w:-]*+{_VALUED_ATTRIBUTES}\s*+/?>|</[a-z][\w:-]*+>"
)
BLOCK_TAG = (
    r"</?(?i:address|article|aside|blockquote|body|button|caption|center|dd|details|div|dl|dt|figcaption|figure|footer"
    r"|form|h[1-6]|head|header|hr|html|label|li|main|nav|noscript|ol|option|p|pre|section|select|summary|table|tbody"
    r"|td|textarea|tfoot|th|thead|title|tr|ul)" + _ATTRIBUTES
)
LINE_BREAK_TAG = r"<(?i:br)" + _ATTRIBUTES
CHARACTER_REFERENCE = r"&(?:[a-zA-Z]{2,8}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
LINK_TARGET = r"""\]\((?:[^\s()\[\]]|\([^\s()\[\]]*+\))*+(?: "[^"\n\]]*+")?\)"""  # the "](url)" of a Markdown link

_NAME_PREFIX = re.compile("Ste?|Sta|Skt|Sv|Mt|Ft|Mrs?|Ms|Dr|Prof|Sra?|Th|Chr")


def is_abbreviation(word: str) -> bool:
    """Return whether a period after `word`, an initial or a title, is unlikely to end a sentence."""
    return (len(word) == 1 and word.isupper()) or bool(_NAME_PREFIX.fullmatch(word))
