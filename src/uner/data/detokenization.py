"""Restores the surface tokens that Universal Dependencies splits into words.

The rules need no treebank. They are approximate, so they apply to training and dev text only.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from uner.data.sentence import Sentence
from uner.runtime.metrics import Entity

# (words, index) -> (the token that starts at index, its word count)
Rule = Callable[[Sequence[str], int], tuple[str, int]]

_CLOSING_PUNCTUATION = tuple(",.;:!?)]»”")


def detokenize_sentence(sentence: Sentence, language: str) -> Sentence:
    if language == "en":
        return _attach_english_clitics(sentence)
    if language == "ja":
        return _remove_japanese_spaces(sentence)
    return _merge_words(sentence, _RULES[language]) if language in _RULES else sentence


def _merge_words(sentence: Sentence, rule: Rule) -> Sentence:
    words = sentence.words
    tokens: list[str] = []
    spaces: list[bool] = []
    token_indices: list[int] = []
    while (start := len(token_indices)) < len(words):
        token, word_count = rule(words, start)
        end = start + word_count
        if word_count > 1 and sum(entity.start < end and entity.end > start for entity in sentence.entities) > 1:
            token, word_count, end = words[start], 1, start + 1  # one token cannot contain two entities
        # UNER's `# text` has a space after every multiword token, even if the raw text has none.
        precedes_punctuation = word_count > 1 and end < len(words) and _is_closing_punctuation(words, end)
        token_indices += [len(tokens)] * word_count
        tokens.append(token)
        spaces.append(sentence.spaces[end - 1] and not precedes_punctuation)
    entities = [
        Entity(token_indices[start], token_indices[end - 1] + 1, label) for start, end, label in sentence.entities
    ]
    return replace(sentence, words=tuple(tokens), spaces=tuple(spaces), entities=tuple(entities))


def _is_closing_punctuation(words: Sequence[str], index: int) -> bool:
    if words[index] == '"':
        return words[:index].count('"') % 2 == 1 or index >= len(words) - 2
    return words[index].startswith(_CLOSING_PUNCTUATION)


_ENGLISH_CLITIC = re.compile(r"n['’]t|['’](?:s|m|d|re|ve|ll)", re.IGNORECASE)


def _attach_english_clitics(sentence: Sentence) -> Sentence:
    """Clitics stay separate tokens, so that the entity in "Obama's" is "Obama"."""
    next_words = [*sentence.words[1:], ""]
    spaces = [
        space and not _ENGLISH_CLITIC.fullmatch(word) for space, word in zip(sentence.spaces, next_words, strict=True)
    ]
    return replace(sentence, spaces=tuple(spaces))


def _remove_japanese_spaces(sentence: Sentence) -> Sentence:
    """A column file implies a space after each word. Real text has one only between two Latin words."""
    spaces = [
        space and (edges := word[-1] + next_word[0]).isascii() and edges.isalnum()
        for space, word, next_word in zip(sentence.spaces, sentence.words, sentence.words[1:], strict=False)
    ]
    return replace(sentence, spaces=(*spaces, False))


_ARTICLES = ("o", "a", "os", "as")
_DISTAL = ("aquele", "aquela", "aqueles", "aquelas", "aquilo")
_PRONOUNS = (
    *_DISTAL,
    *("isto", "isso"),
    *(stem + ending for stem in ("est", "ess", "el") for ending in ("e", "a", "es", "as")),
)
_PORTUGUESE_CONTRACTIONS = {
    **{("de", word): "d" + word for word in (*_ARTICLES, *_PRONOUNS, "aqui", "aí", "ali")},
    **{("em", word): "n" + word for word in (*_ARTICLES, *_PRONOUNS, "um", "uma")},
    **{("por", word): "pel" + word for word in _ARTICLES},
    **{("a", word): "à" + word[1:] if word[0] == "a" else "a" + word for word in (*_ARTICLES, *_DISTAL)},
}


def _merge_portuguese(words: Sequence[str], index: int) -> tuple[str, int]:
    first, second = [*words[index : index + 2], ""][:2]
    contraction = _PORTUGUESE_CONTRACTIONS.get((first.lower(), second.lower()))
    if contraction and first.isupper() and second.isupper():
        return contraction.upper(), 2
    if contraction and second.islower():  # not "de O Globo"
        return contraction.capitalize() if first[0].isupper() else contraction, 2
    return words[index], 1


_HEBREW_PREFIXES = {"ה", "ב", "ל", "ו", "ש", "מ", "כ", "כש", "מש", "לכש"}
_IMPLICIT_ARTICLE = "ה_"
_HEBREW_SUFFIXES = {
    "_הוא": "ו",
    "_היא": "ה",
    "_הם": "ם",
    "_הן": "ן",
    "_אני": "י",
    "_אנחנו": "נו",
    "_אתה": "ך",
    "_את": "ך",
    "_אתם": "כם",
}
_HEBREW_STEMS = {"את": "אות", "על": "עלי", "אל": "אלי", "מן": "ממנ", "עם": "עמ"}
_MEDIAL_FORMS = str.maketrans("ךםןףץה", "כמנפצת")


def _merge_hebrew(words: Sequence[str], index: int) -> tuple[str, int]:
    end, prefix = index, ""
    while end + 1 < len(words) and (words[end] in _HEBREW_PREFIXES or words[end] == _IMPLICIT_ARTICLE):
        if words[end] == _IMPLICIT_ARTICLE and words[end + 1].startswith("_"):
            break
        prefix += words[end].removesuffix(_IMPLICIT_ARTICLE)
        end += 1
    if prefix and not words[end].strip("_")[:1].isalnum():  # before a hyphen or a quotation mark
        return prefix, end - index
    stem = words[end].strip("_") or words[end]
    end += 1
    is_possessive = words[end : end + 1] == ("_של_",)
    pronoun = words[end + is_possessive] if end + is_possessive < len(words) else ""
    if suffix := _HEBREW_SUFFIXES.get(pronoun):
        end += 1 + is_possessive
        if is_possessive or stem not in _HEBREW_STEMS:
            stem = stem[:-1] + stem[-1].translate(_MEDIAL_FORMS)
        else:
            stem = _HEBREW_STEMS[stem]
        if suffix in ("ם", "ן") and not is_possessive and stem not in ("אות", "עמ"):
            stem, suffix = "מ" if stem == "ממנ" else stem, "ה" + suffix
        stem += suffix
    return prefix + stem, end - index


_RULES: dict[str, Rule] = {"pt": _merge_portuguese, "he": _merge_hebrew}
