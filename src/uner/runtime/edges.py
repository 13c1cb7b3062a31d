"""Rules that correct the first and last tokens of a predicted name."""

import re

from .japanese import SEPARATORS, count_suffix_tokens, find_separators, is_suffix_token
from .korean import NAME_ENDING_BIASES, PARTICLES
from .patterns import BULLET, EMAIL_ADDRESS

_APOSTROPHES = {"'", "’"}
_STRAY_PUNCTUATION = {*"/\\|:,;・", *BULLET}
_NAME_ABBREVIATIONS = {"inc", "ltd", "corp", "co", "bros", "jr", "sr"}
_EMAIL_ADDRESS = re.compile(EMAIL_ADDRESS)
_OPEN_QUOTATION = re.compile(r"(?<!\w)['‘]\w")
_CASE_SUFFIX = re.compile(
    # Turkish. A bare vowel follows only a consonant, unlike those of Hawai'i and Sana'a.
    r"[\w.]{2}['’](?:n?[dt][ae](?:n|ki|d[ıi]r)?|n?[ıiuü]n|[yn][aeıiuü]|y?l[ae]|l[ıiuü]|y?[dt][ıiuü]r?"
    r"|(?<![aeiou].)[aeıiuü])"
    # Finnish. The Swedish genitive of EU:s is inside the entity in UNER.
    r"|.\w:(?:n|t?[aä]|s[st][aä]|l[lt][aä]|lle|ksi|n[aä]|h?[aeiouyäö]{1,2}n)"
)


def find_name_ranges(words: list[str], separators: list[str], start: int, end: int) -> list[tuple[int, int]]:
    """Return the trimmed range of each name in a predicted span. A range can be empty."""
    ranges = []
    if end - start > 2 and not SEPARATORS.isdisjoint(words[start:end]):
        for index in find_separators(words, start, end):
            ranges.append(_trim_name(words, separators, start, index))
            start = index + 1
    return [*ranges, _trim_name(words, separators, start, end)]


def _trim_name(words: list[str], separators: list[str], start: int, end: int) -> tuple[int, int]:
    """Return the range of `words` without e-mail addresses, stray punctuation and case suffixes at its ends."""
    while start < end and _is_stray(words[start]):
        start += 1
    while start < end and (count := _count_trailing_tokens(words, separators, start, end)):
        end -= count
    return start, end


def takes_period(word: str) -> bool:
    """Return whether a period after `word`, at the end of a name, belongs to the name."""
    return word.lower() in _NAME_ABBREVIATIONS


def _is_stray(word: str) -> bool:
    return word in _STRAY_PUNCTUATION or ("@" in word and bool(_EMAIL_ADDRESS.fullmatch(word)))


def _count_trailing_tokens(words: list[str], separators: list[str], start: int, end: int) -> int:
    """Return the number of last tokens that form one item to remove, or 0."""
    last = words[end - 1]
    if last in _APOSTROPHES:
        return int(not _OPEN_QUOTATION.search(_join_words(words, separators, start, end)))
    if _is_stray(last):
        return 1
    if last in PARTICLES:
        return int(last not in NAME_ENDING_BIASES if end - start > 1 else last != "이")  # 이 is also the surname Lee
    if is_suffix_token(last):
        return count_suffix_tokens(words, start, end)
    if end - start > 2 and not separators[end - 1] and not separators[end - 2]:
        stem_end = _join_words(words, separators, max(start, end - 4), end - 2)[-2:].rjust(2)
        return 2 * bool(_CASE_SUFFIX.fullmatch(stem_end + words[end - 2] + last))
    return 0


def _join_words(words: list[str], separators: list[str], start: int, end: int) -> str:
    return "".join(separators[index] + words[index] for index in range(start, end))
