"""A language-independent tokenizer, fine-grained enough that entity boundaries are token boundaries."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import accumulate, compress

from spacy.tokens import Doc
from spacy.util import DummyTokenizer
from spacy.vocab import Vocab

from .korean import HANGUL, split_particles
from .patterns import (
    BLOCK_TAG,
    CHARACTER_REFERENCE,
    EMAIL_ADDRESS,
    EMOJI,
    INLINE_TAG,
    INVISIBLE,
    KATAKANA_WORD,
    LINE_BREAK_TAG,
    LINK_TARGET,
    MARKS,
    UNSPACED,
)

_ACCENTS = rf"(?:(?![{INVISIBLE}])[{MARKS}])*+"
_LETTERS = rf"(?:[^\W_{UNSPACED}]++{_ACCENTS})++"
_WORD_JOINER = (
    rf"[{INVISIBLE}]++|_++|(?<=\d)[.,:](?=\d)"
    r"""|(?<=[א-ת])["״](?=[א-ת](?![א-ת]))|(?<=[גזצץת])['׳]"""  # Hebrew acronyms and foreign sounds
)
_TOKEN = re.compile(
    "|".join(
        [
            r"\s+",
            rf"[^\W_{UNSPACED}]++(?= )",  # a plain word, matched first for speed
            rf"(?=<)(?:{INLINE_TAG}|{BLOCK_TAG}|{LINE_BREAK_TAG})",
            KATAKANA_WORD,
            LINK_TARGET,
            CHARACTER_REFERENCE,
            r"(?:https?://|www\.)[\w./?=&%#~+:@-](?a:[\w./?=&%#~+:@-]*[\w/])",
            EMAIL_ADDRESS,
            rf"(?:[^\W\d_{UNSPACED}]{_ACCENTS}\.){{2,8}}+(?![^\W_])",  # U.S.
            r"(?<=\w)['’][sS](?![^\W_])",
            rf"{_LETTERS}(?:(?:{_WORD_JOINER}){_LETTERS})*+",
            rf"[{EMOJI}][{EMOJI}{INVISIBLE}]*+",
            rf"[{INVISIBLE}]++",
            r"\.++|-++|\*++|_++",
            rf".{_ACCENTS}",
        ]
    )
)


def split_text(text: str) -> list[str]:
    """Return the tokens and the whitespace between them."""
    tokens = _TOKEN.findall(text)
    if not text.isascii() and HANGUL.search(text):
        tokens = list(split_particles(tokens))
    return list(_join_escaped_letters(tokens)) if "&" in text else tokens


def find_token_offsets(text: str) -> tuple[list[int], list[int]]:
    """Return the start and end offsets of the non-whitespace tokens that `Tokenizer` would produce."""
    tokens = split_text(text)
    offsets, is_word = [0, *accumulate(map(len, tokens))], list(map(str.strip, tokens))
    return list(compress(offsets, is_word)), list(compress(offsets[1:], is_word))


def _join_escaped_letters(tokens: list[str]) -> Iterator[str]:
    word = ""  # "M&uuml;ller" is one word
    for token in tokens:
        is_escaped_letter = token[0] == "&" and unescape(token).isalpha()
        if word and (is_escaped_letter or (word[-1] == ";" and token.isalpha())):
            word += token
            continue
        if word:
            yield word
        word = token if is_escaped_letter or (token.isalpha() and token.isascii()) else ""
        if not word:
            yield token
    if word:
        yield word


class Tokenizer(DummyTokenizer):
    """Splits off punctuation, markup and Korean particles. Splits scripts without spaces into characters."""

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab

    def __call__(self, text: str) -> Doc:
        words: list[str] = []
        spaces: list[bool] = []
        for token in split_text(text):
            if token[0] == " " and words:
                spaces[-1] = True
                token = token[1:]
            if token:
                words.append(token)
                spaces.append(False)
        return Doc(self.vocab, words=words, spaces=spaces)
