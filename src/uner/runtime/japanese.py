"""Finding the separators inside a predicted Japanese name, and the honorific and particles at its end."""

import re

SEPARATORS = frozenset("・-–—~〜")
_HIRAGANA = re.compile("[ぁ-ゖ]")
_KANJI = re.compile("[一-鿿々]")
_SUFFIX = re.compile("(?:氏|さん)?(?:ら|たち|など)?(?:[のはがをもや]|(?:[にとへで]|から|まで|より)[はの]?)?")
_CONTEXT_TOKEN_COUNT = 16  # on each side of a name


def find_separators(words: list[str], start: int, end: int) -> list[int]:
    """Return the indices of the dots and dashes beside a kanji, which separate two names, as in 東京・永田町."""
    indices = [
        index
        for index in range(start + 1, end - 1)
        if words[index] in SEPARATORS and _KANJI.search(words[index - 1][-1] + words[index + 1][0])
    ]
    return indices if indices and _is_japanese(words, start, end) else []


def is_suffix_token(word: str) -> bool:
    """Return whether `word` can be part of a suffix."""
    return word == "氏" or "ぁ" <= word[0] <= "ゖ"


def count_suffix_tokens(words: list[str], start: int, end: int) -> int:
    """Return the number of last tokens of `words[start:end]` that form a suffix, or 0.

    The suffix must be all of the name's last hiragana run, so 田中あやの is not cut.
    """
    index = end
    while index > start and is_suffix_token(words[index - 1]):
        index -= 1
    suffix = "".join(words[index:end])
    if suffix == "さ" and words[end : end + 1] == ["ん"]:
        suffix = "さん"
    return end - index if index > start and _SUFFIX.fullmatch(suffix) and _is_japanese(words, start, end) else 0


def _is_japanese(words: list[str], start: int, end: int) -> bool:
    """Return whether hiragana is near the name. In Chinese, 氏 and separators are parts of names."""
    return bool(_HIRAGANA.search("".join(words[max(start - _CONTEXT_TOKEN_COUNT, 0) : end + _CONTEXT_TOKEN_COUNT])))
